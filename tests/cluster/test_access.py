import json
import re

import pytest
from redis import Redis

import resight
from deploy.local import servers
from resight.cluster.access import ClusterTokens
from resight.cluster.settings import Settings
from resight.v1.access_pb2 import CreateTokenRequest, RevokeTokenRequest
from tests.scenes import RED, block
from tests.waiting import eventually

pytestmark = pytest.mark.cluster


def test_services_share_tokens_and_one_trail_that_outlasts_redis(cluster, passers, cli, monkeypatch):
    monkeypatch.setattr("resight.registry.redis_store._LINES_AT_ONCE", 2)

    def connect(service, token):
        return resight.Client(cluster[service].address, token=token)

    with servers.redis(cluster.folder / "redis") as redis:
        cluster.variables["RESIGHT_REDIS"] = redis.address
        cluster.start()
        (first,) = eventually(lambda: re.findall(r"RESIGHT_TOKEN=(\w+)", cluster["matcher"].log.read_text()))
        name = '=Desk "<b>"'
        secret = cli("token", "create", "--role=operator", "--name", name, **cluster.variables).stdout.strip()
        assert "RESIGHT_REDIS" in cli("token", "list", "--data", cluster.folder / "matcher", status=1).stderr
        for service in cluster.services:
            with connect(service, "") as stranger, pytest.raises(resight.TokenError):
                stranger.recordings()
        with (
            connect("detector", first) as admin,
            connect("embedder", secret) as forwarded,
            connect("matcher", secret) as direct,
        ):
            with pytest.raises(resight.AccessError):  # though the service that would forward it may
                forwarded.reembed()
            admin.index(passers.video)
            assert [token.name for token in admin.tokens()] == ["first start", name]
            found = forwarded.search(block(RED), reason="forwarded")

            redis.stop()
            assert direct.search(block(RED), reason="while Redis\nwas away") == found
            redis.start()
            eventually(lambda: len(admin.audit().entries) == 5)
            admin.revoke_token(secret)
            with pytest.raises(resight.TokenError):
                forwarded.search(block(RED))

        trail = cluster.access().audit()
        assert [(each.who, each.operation, each.allowed, each.reason) for each in trail.entries[2:]] == [
            (name, "reembed", False, ""),
            (name, "search", True, "forwarded"),
            (name, "search", True, "while Redis\nwas away"),
            ("first start", "revoke_token", True, ""),
        ]
        assert not trail.problems
        logged = [json.loads(line)["message"] for line in cluster["detector"].log.read_text().splitlines()]
        assert any(trail.seal in message for message in logged)
        for file in (cluster.folder / "redis").rglob("*.aof"):
            assert len(re.findall(rb"resight_\w{77}", file.read_bytes())) == 0
        with Redis(port=redis.port, host="127.0.0.1") as raw:
            raw.rpop(*raw.keys("*audit:lines"))
        assert "Entry 6 is missing" in cli("audit", status=1, **cluster.variables).stderr


def test_a_copy_of_the_tokens_is_trusted_only_for_a_while(redis, tmp_path, monkeypatch):
    with servers.redis(tmp_path) as server:
        store = Settings(redis=server.wait_until_open().address).store()
        patient, strict = ClusterTokens(store), ClusterTokens(store)
        secret = patient.create_token(CreateTokenRequest(role="viewer")).secret
        patient.tend()
        monkeypatch.setattr("resight.cluster.access._TRUST_SECONDS", 0)
        strict.tend()
    assert patient.verify(secret).role == "viewer"
    with pytest.raises(resight.OutageError):
        strict.verify(secret)


def test_a_revoked_token_stays_refused_around_an_outage(redis, tmp_path, monkeypatch):
    monkeypatch.setattr("resight.registry.redis_store._PROBE_SECONDS", 30)
    with servers.redis(tmp_path) as server:
        tokens = ClusterTokens(Settings(redis=server.wait_until_open().address).store())
        secret = tokens.create_token(CreateTokenRequest(role="viewer")).secret
        tokens.tend()
        server.stop()
        with pytest.raises(resight.OutageError):
            tokens.tend()
        assert tokens.verify(secret).role == "viewer"

        server.start()
        server.wait_until_open()
        tokens.revoke_token(RevokeTokenRequest(id=secret))
        with pytest.raises(resight.TokenError):  # before the copy is renewed
            tokens.verify(secret)
    with pytest.raises(resight.OutageError):
        tokens.verify(secret)
