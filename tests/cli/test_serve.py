"""`resight serve`, as programs that know nothing of Resight's code see it."""

import base64
import json
import subprocess
import sys

import pytest

from tests.scenes import CAR, SECOND_PERSON


@pytest.fixture(scope="module")
def served(site, tmp_path_factory):
    """Its address, and the token that its first start shows."""
    folder = tmp_path_factory.mktemp("served")
    command = [sys.executable, "-m", "resight", "serve", site / "hall.mp4", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            token = next(line for line in server.stderr if "only once" in line).strip().rpartition("=")[2]
            announcement = next(line for line in server.stderr if line.startswith("Serving"))
            assert "2 sightings" in server.stdout.readline()
            yield announcement.split()[-1].rstrip("."), token
        finally:
            server.terminate()
        assert server.wait(30) == 0


@pytest.fixture
def grpcurl(tool, served):
    address, token = served

    def call(method, request=None):
        data = [] if request is None else ["-d", "@"]
        command = [
            tool("grpcurl"),
            "-plaintext",
            "-H",
            f"authorization: Bearer {token}",
            *data,
            address,
            method,
        ]
        return subprocess.run(command, input=json.dumps(request), capture_output=True, text=True)

    return call


def test_reflection_lists_services_that_are_healthy(grpcurl):
    services = [name for name in grpcurl("list").stdout.split() if name.startswith("resight.")]
    assert len(services) == 8
    for service in "", *services:
        answer = grpcurl("grpc.health.v1.Health/Check", {"service": service}).stdout
        assert json.loads(answer) == {"status": "SERVING"}


def test_grpcurl_searches(grpcurl):
    picture = base64.b64encode(SECOND_PERSON[0].read_bytes()).decode()
    answer = json.loads(grpcurl("resight.v1.MatcherService/Search", {"picture": picture, "top": 1}).stdout)
    assert [match["sighting"]["first_frame"] for match in answer["matches"]] == ["81"]


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("MatcherService/Search", {}),
        ("MatcherService/Search", {"top": 1001}),
        ("MatcherService/ListSightings", {"filter": {"kind": 7}}),
        ("DetectorService/Detect", {"picture": "AAAA"}),
        ("EmbedderService/Embed", {}),
        ("IngestService/Upload", {"event": {"format_version": 1, "source": {"id": "../x"}}}),
    ],
)
def test_a_bad_call_is_an_invalid_argument(grpcurl, method, message):
    assert "Code: InvalidArgument" in grpcurl(f"resight.v1.{method}", message).stderr


def test_commands_work_through_the_server(cli, served, site, monkeypatch):
    address, token = served
    assert "RESIGHT_TOKEN" in cli("index", site / "road.mp4", "--server", address, status=1).stderr
    monkeypatch.setenv("RESIGHT_TOKEN", token)
    assert "2 sightings" in cli("index", site / "road.mp4", "--server", address).stdout
    assert "road.mp4" in cli("search", CAR[0], "--box", "113,0,151,235", RESIGHT_SERVER=address).stdout


def test_a_second_server_cannot_share_the_port(cli, served):
    assert "Cannot listen" in cli("serve", "--listen", served[0], status=1).stderr
