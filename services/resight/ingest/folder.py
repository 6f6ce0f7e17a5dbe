"""A folder of pictures as the frames of one recording."""

import logging
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from resight.errors import InputError
from resight.ingest.reader import Compressed
from resight.pictures import pictures_in, read_picture_file
from resight.v1.topics_pb2 import Codec
from resight.vocabulary import MAX_PICTURE_BYTES
from resight.wire import PICTURE_CODEC

log = logging.getLogger(__name__)

_STRAY_SHARE = 0.25


class FolderReader:
    created: datetime | None = None
    video_streams = 1
    has_timestamps = False
    declared_fps: float | None = None
    damaged = 0

    def __init__(self, folder: Path) -> None:
        self.files = _frames_in(folder)
        self.lost: list[str] = []
        if not self.files:
            raise InputError(f"{folder} holds no videos and no pictures; folders within it are not searched.")
        self.codec = Codec(name=PICTURE_CODEC)
        self.expected_frames: int | None = len(self.files)

    def packets(self, fps: float) -> Iterator[Compressed]:
        for place, path in enumerate(self.files):
            try:
                data = read_picture_file(path)
            except InputError as error:
                if path.stat().st_size <= MAX_PICTURE_BYTES:  # the disk's fault, so another try may work
                    raise
                log.warning("%s", error)
                data = b""  # it keeps its number, and counts as damaged
            yield Compressed(data, place / fps, keyframe=True)


def _frames_in(folder: Path) -> list[Path]:
    """A picture such as cover.jpg among numbered ones would put every later frame out by one."""
    pictures = pictures_in(folder)
    strays = [path for path in pictures if not any(map(str.isdigit, path.stem))]
    if len(strays) > len(pictures) * _STRAY_SHARE:
        return pictures
    for path in strays:
        log.warning("%s is left out, since the frames beside it are numbered.", path)
    return [path for path in pictures if path not in strays]
