"""A folder of pictures as the frames of one recording."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from resight.errors import InputError
from resight.ingest.reader import Compressed
from resight.pictures import pictures_in
from resight.v1.topics_pb2 import Codec
from resight.wire import PICTURE_CODEC


class FolderReader:
    created: datetime | None = None
    has_timestamps = False
    declared_fps: float | None = None
    damaged = 0

    def __init__(self, folder: Path) -> None:
        self.files = pictures_in(folder)
        if not self.files:
            raise InputError(f"{folder} holds no videos and no pictures; folders within it are not searched.")
        self.codec = Codec(name=PICTURE_CODEC)
        self.expected_frames: int | None = len(self.files)

    def packets(self, fps: float) -> Iterator[Compressed]:
        for place, path in enumerate(self.files):
            yield Compressed(path.read_bytes(), place / fps, keyframe=True)
