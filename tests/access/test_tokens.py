import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest

import resight
from resight.access.gate import Gate
from resight.access.store import FILE
from resight.embedded.backend import EmbeddedBackend
from tests.scenes import RED, block
from tests.serving import new_token, server_of


def test_a_token_works_until_it_is_revoked_and_is_never_stored(cli, folder, small_models):
    secret = cli("token", "create", "--role", "operator", "--name", "Desk", "--data", folder).stdout.strip()
    with server_of(folder, **small_models) as address, resight.Client(address, token=f"{secret}\n") as client:
        assert client.search(block(RED)).matches
        refusal = cli("token", "list", "--server", address, status=1, RESIGHT_TOKEN=secret).stderr
        assert (
            refusal == "Error: The role operator may not call list_tokens; use a token whose role is admin.\n"
        )
        admin = {"RESIGHT_SERVER": address, "RESIGHT_TOKEN": new_token(folder)}
        listed = json.loads(cli("token", "list", "--json", **admin).stdout)
        assert [(each["name"], each["role"]) for each in listed] == [("Desk", "operator"), ("", "admin")]
        cli("token", "revoke", listed[0]["id"], **admin)
        with pytest.raises(resight.TokenError, match="revoked"):
            client.search(block(RED))
    assert (folder / FILE).stat().st_mode & 0o077 == 0
    assert not [path for path in folder.rglob("*.sqlite*") if secret[-64:].encode() in path.read_bytes()]


def test_an_ingest_token_is_enough_to_index(folder, indexed, small_models):
    with (
        server_of(folder, **small_models) as address,
        resight.Client(address, token=new_token(folder, "ingest")) as client,
    ):
        assert client.index(indexed / "passers.mp4")[0].sightings == 2


def test_a_stream_ends_with_its_token(folder, monkeypatch):
    monkeypatch.setattr("resight.access.gate._RECHECK_SECONDS", 0)
    gate, secret = Gate.over(EmbeddedBackend(folder), folder), new_token(folder)
    gallery = resight.Resight(gate.backend_for(gate.caller(secret, origin="a page")))
    stream = gallery.sightings()
    next(stream)
    gallery.revoke_token(secret)
    with pytest.raises(resight.TokenError):
        next(stream)


def test_only_the_first_start_shows_a_token(tmp_path):
    gates = [Gate.over(None, tmp_path / "new") for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        (secret,) = filter(None, pool.map(Gate.first_admin_token, gates))
    assert gates[0].caller(secret, origin="").role == "admin"
    resight.open(tmp_path / "new").revoke_token(secret)
    assert gates[0].first_admin_token() is None
    new_token(tmp_path / "prepared")
    assert Gate.over(None, tmp_path / "prepared").first_admin_token() is None


def test_the_token_in_the_log_lapses_and_the_one_from_its_link_does_not(tmp_path, monkeypatch):
    gate = Gate.over(None, tmp_path)
    logged = gate.first_admin_token()
    lasting = gate.redeem_link(gate.link_code(logged), origin="")
    tomorrow = SimpleNamespace(now=lambda zone: datetime.now(zone) + timedelta(hours=24))
    monkeypatch.setattr("resight.access.tokens.datetime", tomorrow)
    with pytest.raises(resight.TokenError, match="expired"):
        gate.caller(logged, origin="")
    gallery = resight.Resight(gate.backend_for(gate.caller(lasting, origin="")))
    assert [token.name for token in gallery.tokens()] == ["first sign-in"]


def test_bad_input_is_refused_without_quoting_a_secret(folder):
    gallery, secret = resight.open(folder), new_token(folder)
    for attempt, complaint in [
        (lambda: gallery.create_token("service"), "no role 'service'"),
        (lambda: gallery.create_token("admin", name="a\nb"), "cannot name a token"),
        (lambda: gallery.create_token("admin", reason="x" * 1001), "up to 1000"),
        (lambda: gallery.create_token("admin", reason="\x1b[2J"), "printable"),
        (lambda: gallery.revoke_token(secret[:-1]), "no token with that id"),
        (lambda: resight.Client("127.0.0.1:1", token=f"“{secret}”"), "one word"),
    ]:
        with pytest.raises(resight.InputError, match=complaint) as refusal:
            attempt()
        assert secret[-64:-1] not in str(refusal.value)
    assert len(gallery.tokens()) == 1


def test_a_newer_file_is_refused(folder):
    new_token(folder)
    with closing(sqlite3.connect(folder / FILE)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(resight.ResightError, match="newer Resight"):
        resight.open(folder).tokens()
