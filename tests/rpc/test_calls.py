"""What gRPC's own limits and defaults would do to a call."""

import signal
import sys
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest

import resight
from deploy.local.servers import Process, free_port
from resight.access.gate import Gate
from resight.results import Subject
from resight.rpc.client import RemoteBackend
from resight.rpc.server import serving
from resight.rpc.transport import Transport
from resight.v1.detector_pb2 import DetectRequest
from resight.v1.ingest_pb2 import UploadResponse
from resight.v1.topics_pb2 import FrameEvent
from resight.v1.watch_pb2 import ListWatchesRequest, ListWatchesResponse, ReadAlertsRequest
from resight.vocabulary import MAX_PICTURE_BYTES
from tests.serving import new_token
from tests.waiting import eventually

FOLLOWED = """
import signal, sys
from pathlib import Path
from resight.access.gate import Gate
from resight.rpc.server import serving
from resight.watching.watchlist import Watchlist, watching_file

folder = Path(sys.argv[1])
with serving(Gate.over(Watchlist(watching_file(folder)), folder), sys.argv[2]):
    signal.pause()
"""


@contextmanager
def remote(folder, **methods):
    with (
        serving(Gate.over(SimpleNamespace(**methods), folder), "127.0.0.1:0") as address,
        closing(RemoteBackend(address, new_token(folder), Transport(), 60)) as backend,
    ):
        yield backend


def raising(error):
    def method(request):
        raise error

    return method


def test_only_a_request_has_a_limit_on_its_size(tmp_path):
    large = bytes(MAX_PICTURE_BYTES + (2 << 20))
    watches = ListWatchesResponse(watches=[{"thumbnail_jpeg": large}])
    with remote(tmp_path, list_watches=lambda _: watches) as backend:
        assert backend.list_watches(ListWatchesRequest()) == watches
        with pytest.raises(resight.InputError, match="at most 64 MiB"):
            backend.detect(DetectRequest(picture=large))


@pytest.mark.parametrize("name", ["門" * 9000, "caf\udce9"])
def test_an_error_keeps_its_class_whatever_it_quotes(tmp_path, name):
    with (
        remote(tmp_path, detect=raising(resight.InputError(f"There is no {name}."))) as backend,
        pytest.raises(resight.InputError, match=f"There is no {name[:3]}"),
    ):
        backend.detect(DetectRequest())


def test_a_crowd_is_counted_in_full(tmp_path):
    crowd = resight.AmbiguousPictureError([Subject("person", (n, 1, 20, 50), 0.5) for n in range(200)])
    with (
        remote(tmp_path, detect=raising(crowd)) as backend,
        pytest.raises(resight.AmbiguousPictureError, match="shows 200") as refusal,
    ):
        backend.detect(DetectRequest())
    assert refusal.value.subjects == crowd.subjects[:150]


@pytest.mark.parametrize("error", [resight.TokenError("Revoked."), OSError("The share has gone.")])
def test_an_upload_fails_with_its_senders_own_error(tmp_path, error):
    def events():
        yield FrameEvent()
        raise error

    with (
        remote(tmp_path, upload=lambda events: UploadResponse(frames=len([*events]))) as backend,
        pytest.raises(type(error), match=str(error)),
    ):
        backend.upload(events())


def test_a_stream_from_a_frozen_server_ends(tmp_path, monkeypatch):
    monkeypatch.setattr("resight.rpc.transport._PING_MS", 1100)
    token, port = new_token(tmp_path), free_port()
    command = [sys.executable, "-c", FOLLOWED, tmp_path, f"127.0.0.1:{port}"]
    with (
        Process(command, tmp_path / "log", port) as server,
        closing(RemoteBackend(server.wait_until_open().address, token, Transport(), 60)) as backend,
    ):

        def follow():
            stream = backend.read_alerts(ReadAlertsRequest(follow=True))
            next(stream)
            return stream

        stream = eventually(follow)
        server.child.send_signal(signal.SIGSTOP)
        with pytest.raises(resight.OutageError, match="or it stopped"):
            list(stream)
