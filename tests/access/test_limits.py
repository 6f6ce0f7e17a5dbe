from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import resight
from resight.access import limits
from resight.access.gate import Caller, Gate
from resight.access.rules import SERVICE
from resight.errors import BusyError
from resight.v1.watch_pb2 import ReadAlertsRequest
from tests.serving import new_token, server_of
from tests.waiting import eventually

CAMERAS, ALERTS = "/resight.v1.IngestService/ListCameras", "/resight.v1.WatchService/ReadAlerts"
FOLLOW = ReadAlertsRequest(follow=True).SerializeToString()


@pytest.fixture
def clock(monkeypatch):
    """It stands still until a test moves it."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(limits, "time", clock)
    return clock


@contextmanager
def connected(folder):
    with (
        server_of(folder) as address,
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield address, channel


def bearing(token):
    return [("authorization", f"Bearer {token}")]


def assert_serves_others(folder, address, channel):
    health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
    assert health.status == health.SERVING
    with resight.Client(address, token=new_token(folder)) as other:
        assert other.cameras() == []


def test_a_flood_is_refused_past_the_rate_and_spares_the_others(folder, clock):
    with connected(folder) as (address, channel):
        header, cameras = bearing(new_token(folder, "viewer")), channel.unary_unary(CAMERAS)
        for _ in range(limits.CALLS_AT_ONCE):
            cameras(b"", 60, header)
        flood = [cameras.future(b"", 60, header) for _ in range(1000)]
        assert_serves_others(folder, address, channel)
        assert Counter(each.code().name for each in flood) == {"RESOURCE_EXHAUSTED": 1000}
        assert "200 calls a second" in flood[0].details()
        clock.now += 0.1001
        codes = Counter(cameras.future(b"", 60, header).code().name for _ in range(25))
        assert codes == {"OK": 20, "RESOURCE_EXHAUSTED": 5}


def test_the_client_waits_its_turn_and_uploads_have_no_rate(folder, indexed, small_models, monkeypatch):
    turns = iter([False, True])
    monkeypatch.setattr(limits.Allowance, "spend", lambda *_: next(turns, False))
    with (
        server_of(folder, **small_models) as address,
        resight.Client(address, token=new_token(folder)) as client,
    ):
        assert client.cameras() == []
        assert client.index(indexed / "passers.mp4", camera="=door <b>")[0].already_indexed
        with pytest.raises(BusyError, match="slow down"):
            client.cameras()


def test_one_token_cannot_hold_every_thread(folder):
    with connected(folder) as (address, channel):
        header = bearing(new_token(folder, "operator"))

        def follow():
            stream = channel.unary_stream(ALERTS)(FOLLOW, 120, header)
            next(stream)
            return stream

        streams = [follow() for _ in range(limits.MAX_OPEN_EACH)]
        with pytest.raises(grpc.RpcError, match="RESOURCE_EXHAUSTED"):
            follow()
        assert_serves_others(folder, address, channel)
        for stream in streams:
            stream.cancel()
        eventually(lambda: channel.unary_unary(CAMERAS).future(b"", 60, header).code() == grpc.StatusCode.OK)


def test_services_have_no_rate_and_have_room_when_users_fill_a_server(tmp_path, clock):
    gate, service = Gate.over(None, tmp_path), Caller("", SERVICE, "peer")
    for _ in range(2 * limits.CALLS_AT_ONCE):
        gate.check(service, "scan")
    with ExitStack() as calls:
        for number in range(limits.MAX_OPEN_OF_USERS):
            calls.enter_context(gate.attending(Caller("", "viewer", str(number))))
        with pytest.raises(BusyError):
            calls.enter_context(gate.attending(Caller("", "viewer", "one more")))
        for _ in range(limits.MAX_OPEN - limits.MAX_OPEN_OF_USERS):
            calls.enter_context(gate.attending(service))
        with pytest.raises(BusyError):
            calls.enter_context(gate.attending(service))


def test_forbidden_calls_do_not_fill_the_trail(folder, clock, monkeypatch):
    monkeypatch.setattr(limits, "REFUSALS_AT_ONCE", 3)
    gate = Gate.over(None, folder)
    for token, count in ("first", 50), ("second", 1), ("first", 50):
        for _ in range(count):
            with pytest.raises(resight.AccessError):
                gate.check(Caller("", "viewer", token), "search")
        clock.now += 31
    entries = resight.open(folder).audit().entries
    assert [each.token_id for each in entries] == ["first"] * 3 + ["second", "first"]
