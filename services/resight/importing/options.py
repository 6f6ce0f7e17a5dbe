"""What a user can say about their model. Light enough for `--help` to import."""

from dataclasses import dataclass
from typing import Literal

from resight.vocabulary import Kind

Layout = Literal["yolox", "yolo", "detr", "torchreid"]
Channels = Literal["rgb", "bgr"]
Scale = Literal["0-255", "0-1", "imagenet"]


@dataclass(frozen=True)
class Encoding:
    """How a model wants its pixels."""

    channels: Channels
    scale: Scale

    def swapped(self) -> Encoding:
        return Encoding("bgr" if self.channels == "rgb" else "rgb", self.scale)

    def __str__(self) -> str:
        return f"--channels {self.channels} --scale {self.scale}"


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """Whatever is None comes from the file, or else from the layout."""

    layout: Layout
    channels: Channels | None = None
    scale: Scale | None = None
    size: tuple[int, int] | None = None  # height, width
    classes: list[str] | None = None  # a detector's, in the order of its outputs
    threshold: float | None = None  # a detector's score that starts a track
    kind: Kind | None = None  # what an embedder tells apart
    name: str | None = None
    licence: str | None = None
    check: bool = True
