import queue
import ssl
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise

import av
import numpy as np
import pytest

import resight
from deploy.local.servers import Process, free_port
from resight.embedded.backend import EmbeddedBackend
from resight.ingest.address import CameraAddress
from resight.ingest.live import Clock, LiveCamera
from resight.pictures import encode_jpeg
from tests.cameras import mjpeg_camera
from tests.scenes import BLUE, RED, block, draw
from tests.serving import new_token
from tests.waiting import eventually


@pytest.mark.parametrize(
    ("url", "origin", "readings"),
    [
        ("RTSP://cam/a b", "rtsp://cam", ["rtsp://cam/a%20b"]),
        ("rtsp://me:a@b/c#d:%@[::1]:554/1", "rtsp://[::1]:554", ["rtsp://me:a%40b%2Fc%23d:%25@[::1]:554/1"]),
        ("http://me:a%40@cam?p=x", "http://cam", ["http://me:a%40@cam?p=x", "http://me:a%2540@cam?p=x"]),
    ],
)
def test_addresses(url, origin, readings):
    assert vars(CameraAddress(url)).items() >= {"origin": origin, "readings": readings}.items()


@pytest.mark.parametrize(
    "url",
    [
        "file:///secret",
        "http://cam/v?pwd=P@secret",
        "rtsp://me:pw@cam:554/user=me&password=P@secret",
        "me:secret@cam",
        "rtsp://me:secret",
        "rtsp://me:secret@",
        "",
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(url, tmp_path):
    with resight.open(tmp_path) as gallery, pytest.raises(resight.InputError) as refusal:
        gallery.add_camera("gate", url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("drift", [-1e-3, 0, 1e-3])
def test_capture_times_follow_this_machines_clock_and_never_go_back(drift):
    clock, taken = Clock(), np.arange(0, 3600, 0.04)
    arrivals = 1e9 + taken + np.random.default_rng(0).exponential(0.05, len(taken))
    times = [
        clock.time_of(stamp, arrival) for stamp, arrival in zip(taken * (1 + drift), arrivals, strict=True)
    ]
    assert np.abs(times - (1e9 + taken)).max() < 0.2
    assert all(earlier < later for earlier, later in pairwise(times))


def test_a_camera_whose_timestamps_stand_still_is_timed_by_arrival():
    clock, arrivals = Clock(), [1000, 1000.5, 1001]
    assert [clock.time_of(7, arrival) for arrival in arrivals] == arrivals


class _Pictures(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        jpeg = encode_jpeg(draw(), longest_side=32)
        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
        self.wfile.write((head + jpeg + b"\r\n") * 50)


@pytest.mark.parametrize("trusted", [True, False])
def test_a_camera_with_tls_is_read_only_if_its_certificate_is_trusted(
    certificate, monkeypatch, recwarn, trusted
):
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate / "ca.pem"))
    tls, events = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), queue.SimpleQueue()
    tls.load_cert_chain(certificate / "both.pem")
    with HTTPServer(("127.0.0.1", 0), _Pictures) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}"
        camera = LiveCamera("porch", url, 1, lambda event: not events.put(event))
        try:
            eventually(lambda: camera.problem not in ("connecting", ""))
        finally:
            camera.stop()
    assert events.empty() != trusted
    assert not [each for each in recwarn if each.category is av.UnusedOptionWarning]


def test_stopping_keeps_the_end_of_whoever_is_in_view(small_models, tmp_path, monkeypatch):
    monkeypatch.setattr("resight.detector.draft._SOONEST_REVISION_NS", 30 * 10**9)
    with (
        mjpeg_camera(lambda: draw((RED, 50, 50))) as url,
        closing(EmbeddedBackend(tmp_path, **small_models)) as backend,
        backend.following_cameras(),
    ):
        gallery = resight.Resight(backend)
        gallery.add_camera("porch", url)
        (early,) = eventually(lambda: list(gallery.sightings()))
        time.sleep(1)
    with resight.open(tmp_path) as gallery:
        (late,) = gallery.sightings()
    assert late.last_frame > early.last_frame + 3


def test_serve_follows_an_mjpeg_camera_through_silence(cli, small_models, tmp_path):
    scene, port = [draw((RED, 50, 50))], free_port()
    command = [
        sys.executable,
        "-m",
        "resight",
        "serve",
        "--listen",
        f"127.0.0.1:{port}",
        "--data",
        tmp_path / "g",
    ]
    command += [f"--{name}={value}" for name, value in small_models.items()]
    with (
        mjpeg_camera(lambda: scene[0]) as url,
        Process(command, tmp_path / "serve.log", port) as server,
        resight.Client(server.wait_until_open().address, token=new_token(tmp_path / "g")) as client,
    ):
        adding = [sys.executable, "-m", "resight", "camera", "add", "porch", "-", "--data", tmp_path / "g"]
        subprocess.run(adding, input=f"{url}\n", text=True, check=True)
        (match,) = eventually(lambda: client.search(block(RED), cameras="porch").matches)
        assert client.recordings()[0].live and match.recording == "live"
        scene[0] = None
        eventually(lambda: client.cameras()[0].problem == "it sends no video")
        scene[0] = draw((BLUE, 50, 50))
        assert not eventually(lambda: (result := client.search(block(BLUE))).matches and result).incomplete
        eventually(lambda: client.cameras()[0].healthy)
        listing = cli("camera", "list", "--json", "--data", "g").stdout
        with pytest.raises(resight.InputError, match="already"):
            client.add_camera("porch", url + "2")
        client.remove_camera("porch")
        assert client.cameras() == []
        assert server.stop() == 0
    assert "porch" in listing and "s3cr" not in listing + server.log.read_text()
    assert "refuses" not in server.log.read_text()  # though its password can be read two ways
    assert b"s3cr" not in (tmp_path / "g/gallery.sqlite").read_bytes()
