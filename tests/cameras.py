"""Live cameras on 127.0.0.1: MediaMTX for RTSP, and a small server for MJPEG."""

import base64
import hashlib
import itertools
import json
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import av
import numpy as np

from deploy.local.servers import Process, free_port
from resight.pictures import encode_jpeg

PASSWORD = "s3cr@t/#%zz%41é"


def rtsp_server(folder):
    """Anyone may publish, and the user `admin` may read with PASSWORD."""
    port, hashed = free_port(), base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
    settings = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "admin", "pass": f"sha256:{hashed}", "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
    }
    (folder / "mediamtx.yml").write_text(json.dumps(settings))
    return Process(["mediamtx", folder / "mediamtx.yml"], folder / "mediamtx.log", port)


def replaying(video, url):
    """Streams a file without B-frames over and over, in real time and without encoding it again."""

    def publish(stopping):
        with (
            av.open(video) as file,
            av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as out,
        ):
            stream, rate = (
                out.add_stream_from_template(file.streams.video[0]),
                file.streams.video[0].average_rate,
            )
            packets, began = [bytes(packet) for packet in file.demux() if packet.size], time.monotonic()
            for number, data in enumerate(itertools.cycle(packets)):
                if stopping.wait(began + number / rate - time.monotonic()):
                    return
                packet = av.Packet(data)
                packet.stream, packet.time_base, packet.pts, packet.dts = stream, 1 / rate, number, number
                out.mux(packet)

    return _in_background(publish)


def publishing(url, look, rate=10):
    """Streams `look()` as H.264 in real time."""

    def publish(stopping):
        with av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as container:
            stream = container.add_stream(
                "libx264", rate, {"preset": "ultrafast", "tune": "zerolatency", "g": "10"}
            )
            stream.cctx.height, stream.cctx.width = look().shape[:2]
            began, number = time.monotonic(), 0
            while not stopping.wait(began + number / rate - time.monotonic()):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(look()), "rgb24")
                frame.pts, number = number, number + 1
                container.mux(stream.encode(frame))

    return _in_background(publish)


@contextmanager
def _in_background(work):
    stopping = threading.Event()
    thread = threading.Thread(target=work, args=[stopping])
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()


@contextmanager
def mjpeg_camera(look):
    """Yields its URL. While `look()` is None, it stays connected and sends nothing."""
    stopping = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (
                self.headers["Authorization"]
                != "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
            ):
                self.send_response(401)
                self.send_header("WWW-Authenticate", 'Basic realm="camera"')
                return self.end_headers()
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with suppress(OSError):
                while not stopping.wait(0.1):
                    if (picture := look()) is not None:
                        jpeg = encode_jpeg(picture, longest_side=320)
                        head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(
                            jpeg
                        )
                        self.wfile.write(head + jpeg + b"\r\n")
            return None

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://admin:{PASSWORD}@127.0.0.1:{server.server_port}/video?token=s3cr"
        finally:
            stopping.set()
            server.shutdown()
