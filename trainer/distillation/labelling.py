"""Sampled frames with what the teacher finds in them. Both are kept on disk, so that a run can resume."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import track

from resight.atomic import atomically
from resight.boxes import Floats, cut, overlaps
from resight.detector.crowds import detect_everyone
from resight.inference.detection import DetectionModel, Detections
from resight.pictures import Picture, read_picture, resize
from trainer.distillation.sampling import Sample

log = logging.getLogger(__name__)

_SAME_PLACE = 0.8  # overlap
_SAME_LOOK = 14  # mean difference, in levels of 255
_LOOK_SIDE = 6


@dataclass(frozen=True)
class Labelled:
    view: tuple[int, ...]  # its recording and size
    picture: Picture
    found: Detections

    @cached_property
    def looks(self) -> Floats:
        """A row of coarse pixels for each box."""
        crops = (cut(self.picture, box) for box in self.found.boxes)
        small = [resize(crop, height=_LOOK_SIDE, width=_LOOK_SIDE) for crop in crops]
        return np.array(small, np.float32).reshape(-1, 3 * _LOOK_SIDE**2)


def store(samples: Sequence[Sample], folder: Path) -> None:
    with atomically(folder) as draft:
        draft.mkdir()
        for number, each in enumerate(samples):
            (draft / f"{each.recording:06}-{number:06}.jpg").write_bytes(each.jpeg)


def label(folder: Path, teacher: DetectionModel) -> list[Labelled]:
    """The stored frames in order. The teacher sees only those that it has not seen yet."""
    frames, paths = [], sorted(folder.glob("*.jpg"))
    log.info("Labelling %d of %d frames.", len(paths) - len([*folder.glob("*.npz")]), len(paths))
    for path in track(paths, "Labelling", console=Console(stderr=True), transient=True):
        picture, labels = read_picture(path), path.with_suffix(".npz")
        if not labels.exists():
            with atomically(labels) as draft:
                np.savez(draft, **vars(detect_everyone(teacher, picture)))
        with np.load(labels) as arrays:
            view = int(path.stem.partition("-")[0]), *picture.shape[:2]
            frames.append(Labelled(view, picture, Detections(**arrays)))
    return frames


def novelty(frames: Sequence[Labelled]) -> list[Floats]:
    """For each box, one over the number of frames that show the same there.

    A parked car adds up to about one, while everyone who passes a turnstile counts.
    """
    seen = {}
    for view in {frame.view for frame in frames}:
        own = [frame for frame in frames if frame.view == view]
        seen[view] = np.concatenate([f.found.boxes for f in own]), np.concatenate([f.looks for f in own])
    novelties: list[Floats] = []
    for frame in frames:
        boxes, looks = seen[frame.view]
        rows, others = np.nonzero(overlaps(frame.found.boxes, boxes) >= _SAME_PLACE)
        alike = abs(frame.looks[rows] - looks[others]).mean(1) < _SAME_LOOK
        novelties.append(1 / np.bincount(rows[alike], minlength=len(frame.found)))
    return novelties
