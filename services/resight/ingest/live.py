"""One live camera, read on a thread of its own and never decoded."""

import logging
import random
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

import av
from av.container import InputContainer

from resight import metrics
from resight.errors import InputError
from resight.ingest.address import CameraAddress
from resight.ingest.chunks import chunks_of
from resight.ingest.reader import Compressed
from resight.ingest.video import codec_of
from resight.pictures import FRAME_LIMIT
from resight.uploads import live_source
from resight.v1.topics_pb2 import FrameEvent, SourceEnd
from resight.wire import FORMAT_VERSION

log = logging.getLogger(__name__)

Offer = Callable[[FrameEvent], bool]  # never waits; False if there is no room

SILENT_SECONDS = 5.0

_CHUNK_SECONDS = 0.18  # shorter ones reach the detector sooner, and cost more for each camera
_OPEN_SECONDS = 15.0
_RETRY_SECONDS = (0.5, 30.0)
_REFUSALS = av.HTTPUnauthorizedError, av.HTTPForbiddenError
_OPTIONS = {
    "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,http,https",
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "tls_verify": "1",
    "analyzeduration": "500000",  # microseconds
    "fpsprobesize": "0",
    **FRAME_LIMIT,
}


class Clock:
    """A camera's timestamps give the intervals; this machine's clock gives the time and the rate."""

    _SLEW = 0.001  # seconds for each packet: too little to reorder frames
    _LOST = 5.0

    def __init__(self) -> None:
        self._offset: float | None = None
        self._stamp: float | None = None

    def time_of(self, stamp: float | None, arrival: float) -> float:
        stuck, self._stamp = stamp == self._stamp, stamp
        if stamp is None or stuck:
            return arrival
        if self._offset is None or abs(arrival - stamp - self._offset) > self._LOST:
            self._offset = arrival - stamp
        self._offset += min(max(arrival - stamp - self._offset, -self._SLEW), self._SLEW / 10)
        return stamp + self._offset


class LiveCamera:
    def __init__(self, name: str, url: str, epoch: int, offer: Offer) -> None:
        self.url = url
        self.problem = "connecting"
        self._name, self._offer = name, offer
        self._address = CameraAddress(url)
        self._source = live_source(name, epoch=epoch, start_time_ns=time.time_ns())
        metrics.SKIPPED_FRAMES.labels(name, "ingest")  # an alert on a rise needs the zero before it
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"camera {name}", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def wait(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _run(self) -> None:
        readings, pause = [*self._address.readings], _RETRY_SECONDS[0]
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                self._read_either(readings)
                problem = "the stream ended"
            except _REFUSALS:
                problem = "it refuses the user or password"
            except av.HTTPNotFoundError:
                problem = "it has no stream at that path"
            except TimeoutError:
                problem = "it sends no video"
            except av.FFmpegError as error:
                problem = str(error.strerror)  # the error's full text holds the URL
            except InputError as error:
                problem = str(error)
            except Exception as error:  # noqa: BLE001 - a camera is retried whatever it sent
                problem = f"its stream cannot be read ({type(error).__name__})"
            if problem != self.problem and not self._stopping.is_set():
                log.warning("Camera %s is unhealthy, and will be tried again: %s", self._name, problem)
            self.problem = problem
            if time.monotonic() - began > _RETRY_SECONDS[1]:
                pause = _RETRY_SECONDS[0]
            # Uneven, so that a site's cameras do not return at once.
            self._stopping.wait(pause * random.uniform(0.75, 1))
            pause = min(2 * pause, _RETRY_SECONDS[1])

    def _read_either(self, readings: list[str]) -> None:
        """A password may be meant as typed or percent-encoded. The reading that works is left first."""
        try:
            self._read(readings[0])
        except _REFUSALS:
            if len(readings) == 1:
                raise
            readings.reverse()
            self._read(readings[0])

    def _read(self, url: str) -> None:
        form = "rtsp" if self._address.scheme.startswith("rtsp") else "mpjpeg"
        event = partial(FrameEvent, format_version=FORMAT_VERSION, source=self._source)
        # PyAV's wheels look for certificates only where Red Hat keeps them.
        trusted = {"ca_file": file} if (file := ssl.get_default_verify_paths().cafile) else {}
        with av.open(url, "r", form, _OPTIONS | trusted, timeout=(_OPEN_SECONDS, SILENT_SECONDS)) as camera:
            if not camera.streams.video or camera.streams.video[0].cctx is None:
                raise InputError("it offers no video that FFmpeg can decode")
            codec, began, flowing = codec_of(camera.streams.video[0]), time.time_ns(), True
            try:
                packets = self._packets(camera, began / 1e9, stamped=form == "rtsp")
                for chunk in chunks_of(packets, codec, began, seconds=_CHUNK_SECONDS):
                    # Once a chunk is dropped, the rest are of no use until a keyframe.
                    flowing = (flowing or chunk.HasField("codec")) and self._offer(event(chunk=chunk))
                    if not flowing:
                        metrics.SKIPPED_FRAMES.labels(self._name, "ingest").inc(len(chunk.packets))
            finally:
                self._offer(event(end=SourceEnd()))

    def _packets(self, camera: InputContainer, began: float, *, stamped: bool) -> Iterator[Compressed]:
        stream, clock, started = camera.streams.video[0], Clock(), False
        frames, size = metrics.CAMERA_FRAMES.labels(self._name), metrics.CAMERA_BYTES.labels(self._name)
        tick = float(stream.time_base or 0)
        for packet in camera.demux(stream):
            if self._stopping.is_set():
                return
            started = started or packet.is_keyframe
            if started and packet.size:
                if self.problem:
                    log.info("Camera %s is healthy.", self._name)
                    self.problem = ""
                frames.inc()
                size.inc(packet.size)
                stamp = packet.pts * tick if stamped and packet.pts is not None else None
                yield Compressed(bytes(packet), clock.time_of(stamp, time.time()) - began, packet.is_keyframe)
