"""A recording as the pipeline sees it: an identity, a start, and a run of frame events."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from resight.errors import InputError, describe_os_error
from resight.ingest.chunks import chunks_of
from resight.ingest.folder import FolderReader
from resight.ingest.reader import DEFAULT_FPS, Compressed, Reader
from resight.ingest.video import VideoReader
from resight.names import printable
from resight.pictures import files_in, pictures_in
from resight.times import local_text, to_nanoseconds
from resight.v1.topics_pb2 import FrameEvent, Source, SourceEnd
from resight.wire import FORMAT_VERSION

log = logging.getLogger(__name__)

_FRAMES_BESIDE_A_VIDEO = 10  # fewer are snapshots
_LOSSES_TOLD = 10
_VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".vob"),
    *(".wmv", ".asf", ".flv", ".3gp", ".ogv", ".mxf", ".dav", ".h264", ".264", ".h265", ".265", ".hevc"),
    *(".mjpeg", ".mjpg", ".m2t", ".m2v", ".mpe", ".ps", ".mod", ".tod", ".dv", ".3g2", ".f4v", ".qt"),
    *(".divx", ".avc", ".y4m", ".ivf"),
}


@contextmanager
def _reading() -> Iterator[None]:
    """A file that cannot be read is that recording's fault alone."""
    try:
        yield
    except OSError as error:
        raise InputError(describe_os_error(error)) from error


def recordings_at(path: Path) -> list[Path]:
    """A folder stands for its videos, unless it is a folder of frames, which may hold one stray video."""
    with suppress(OSError):  # a file, or a folder that `Recording` will complain of
        videos = [file for file in files_in(path) if file.suffix.lower() in _VIDEO_SUFFIXES]
        stems = {video.stem for video in videos}  # a picture named after a video is its thumbnail
        pictures = [picture for picture in pictures_in(path) if picture.stem not in stems]
        if len(videos) == 1 and len(pictures) >= _FRAMES_BESIDE_A_VIDEO:
            log.warning("%s is left out, since its folder holds frames; name it to index it.", videos[0])
        elif videos:
            if pictures:
                log.warning("The pictures in %s are left out, since it holds videos.", path)
            return videos
    return [path]


class Recording:
    """Opening one checks that it can be read, and fingerprints all its content."""

    @_reading()
    def __init__(
        self,
        path: Path,
        *,
        camera: str | None = None,
        start: datetime | None = None,
        fps: float | None = None,
    ) -> None:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if not (path.is_dir() or path.is_file()):
            raise InputError(f"{path} is not a file or a folder.")
        self._reader: Reader = FolderReader(path) if path.is_dir() else VideoReader(path)
        self.expected_frames = self._reader.expected_frames
        self.assumptions: list[str] = []
        if (streams := self._reader.video_streams) > 1:
            self.assumptions.append(f"it holds {streams} video streams, and only the largest is indexed")
        choices = {"start": start.isoformat()} if start else {}
        if fps and not self._reader.has_timestamps:
            choices["fps"] = repr(float(fps))
        self._fps = self._choose_fps(fps)
        named = Path(os.path.abspath(path))  # noqa: PTH100 - a link keeps the name that the user gave it
        camera = camera or printable(named.stem if path.is_file() and named.stem.strip() else named.name)
        self.source = Source(
            id=self._fingerprint(camera),
            camera=camera,
            name=printable(named.name),
            start_time_ns=to_nanoseconds(start or self._assume_start()),
            choices=choices,
        )

    def events(self) -> Iterator[FrameEvent]:
        event = partial(FrameEvent, format_version=FORMAT_VERSION, source=self.source)
        for chunk in chunks_of(self._packets(), self._reader.codec, self.source.start_time_ns):
            yield event(chunk=chunk)
        if lost := self._reader.lost:
            more = f", and {len(lost) - _LOSSES_TOLD:,} more" if len(lost) > _LOSSES_TOLD else ""
            log.warning("%s has lost %s%s.", self.source.name, ", ".join(lost[:_LOSSES_TOLD]), more)
        yield event(end=SourceEnd(damaged=self._reader.damaged))

    def _packets(self) -> Iterator[Compressed]:
        with _reading():
            yield from self._reader.packets(self._fps)

    def _choose_fps(self, given: float | None) -> float:
        declared = self._reader.declared_fps
        if self._reader.has_timestamps:
            if given:
                self.assumptions.append("it has its own timestamps, so --fps is not used")
            return declared or DEFAULT_FPS
        if not given:
            rate = f"its declared {declared:.5g}" if declared else f"{DEFAULT_FPS:g}"
            self.assumptions.append(f"no timestamps, so assuming {rate} frames a second (set --fps)")
        return given or declared or DEFAULT_FPS

    def _assume_start(self) -> datetime:
        start, origin = self._reader.created, "the creation time in the video"
        if start is None:
            start = datetime.fromtimestamp(self._reader.files[0].stat().st_mtime, UTC)
            origin = "the file's modification time"
        self.assumptions.append(f"assuming it starts at {local_text(start)}, {origin} (set --start)")
        return start

    def _fingerprint(self, camera: str) -> str:
        whole = hashlib.sha256(camera.encode() + b"\0")
        for path in self._reader.files:
            with path.open("rb") as file:
                whole.update(hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()[:32]
