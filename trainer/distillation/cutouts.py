"""People and vehicles lifted off a fixed camera's background, to be put elsewhere or in front of others."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import cv2
import numpy as np

from resight.boxes import Floats, cut, intersections, sizes
from resight.pictures import Picture
from trainer.distillation.labelling import Labelled

_BACKGROUND_FRAMES = 15  # whose median is the background
_UNLIKE = 22  # levels of 255, in any channel
_FILLED = (0.3, 0.8)  # share of its box that a true outline fills
_MAX_SPILL = 0.08  # share of the margin around it that may differ too
_MARGIN = 0.2  # of the box's shorter side
_MAX_BYTES = 200 << 20


class Cutout(NamedTuple):
    pixels: Picture  # H×W×4, with opacity last
    kind: str


def cut_out(frames: Sequence[Labelled]) -> list[Cutout]:
    """Of those who stand apart. A moving camera gives few or none, since their surroundings differ too."""
    cutouts, size = [], 0
    for _, same_view in groupby(frames, lambda frame: frame.view):
        own = list(same_view)
        spread = own[:: -(-len(own) // _BACKGROUND_FRAMES)]
        background = np.median([frame.picture for frame in spread], 0).astype(np.uint8)
        for frame in own:
            found = frame.found
            usable = found.confident & ((intersections(found.boxes, found.boxes) > 0).sum(1) == 1)
            for box, kind in zip(found.boxes[usable], found.kinds[usable], strict=True):
                if size < _MAX_BYTES and (pixels := _lifted(frame.picture, background, box)) is not None:
                    cutouts.append(Cutout(pixels, str(kind)))
                    size += pixels.nbytes
    return cutouts


def _lifted(picture: Picture, background: Picture, box: Floats) -> Picture | None:
    around = box + _MARGIN * sizes(box).min() * np.array([-1, -1, 1, 1])
    if (around[:2] < 0).any() or (around[2:] > picture.shape[1::-1]).any():
        return None  # it may go on beyond the frame
    unlike = cv2.absdiff(cut(picture, around), cut(background, around)).max(2) > _UNLIKE
    outline = cv2.morphologyEx(255 * unlike.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    opacity = cut(np.asarray(cv2.blur(outline, (2, 2)), np.uint8), box - np.tile(np.floor(around[:2]), 2))
    spill = (int(outline.sum()) - int(opacity.sum())) / 255 / max(1, outline.size - opacity.size)
    if spill > _MAX_SPILL or not _FILLED[0] <= opacity.mean() / 255 <= _FILLED[1]:
        return None
    return np.dstack([cut(picture, box), opacity])
