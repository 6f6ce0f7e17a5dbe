"""The sample frames tiled into crowds. A detector's faults show on small subjects sooner than on large."""

from dataclasses import dataclass

import numpy as np

from resight.boxes import Floats
from resight.pictures import Picture, resize
from resight.samples import sample_subjects
from resight.vocabulary import Kind

_SIDES = (1, 2, 2, 3, 3, 4)  # frames along a side of each mosaic


@dataclass(frozen=True)
class Mosaic:
    picture: Picture
    boxes: Floats  # one subject of each tile, as fractions of the picture


def sample_mosaics(kind: Kind) -> list[Mosaic]:
    subjects = sample_subjects(kind)
    height, width = subjects[0].frame.shape[:2]
    mosaics, shown = [], 0
    for side in _SIDES:
        chosen = [subjects[(shown + cell) % len(subjects)] for cell in range(side * side)]
        shown += len(chosen) + 1  # so that no mosaic repeats another
        tiles = [resize(each.frame, height=height // side, width=width // side) for each in chosen]
        rows = [np.hstack(tiles[row * side : (row + 1) * side]) for row in range(side)]
        cells = np.array([(column, row) * 2 for row in range(side) for column in range(side)])
        boxes = np.array([each.box for each in chosen]) / [width, height, width, height]
        mosaics.append(Mosaic(np.vstack(rows), (cells + boxes) / side))
    return mosaics
