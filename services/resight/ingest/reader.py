"""What the readers of videos and of picture folders have in common."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from resight.v1.topics_pb2 import Codec

DEFAULT_FPS = 25.0


class Compressed(NamedTuple):
    data: bytes
    seconds: float  # after the first frame
    keyframe: bool
    hidden: bool = False


class Reader(Protocol):
    files: list[Path]  # all that is read, in order
    codec: Codec
    created: datetime | None  # if the content says
    video_streams: int  # only the largest is read
    has_timestamps: bool
    declared_fps: float | None
    expected_frames: int | None
    damaged: int  # known once `packets` has ended
    lost: list[str]  # likewise: the stretches that are missing, such as "2.0 s at 1:05"

    def packets(self, fps: float) -> Iterator[Compressed]:
        """In decoding order. `fps` times the frames that have no timestamp."""
