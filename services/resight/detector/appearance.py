"""A cheap description of looks, to tell apart those who cross in one camera. Searches never use it."""

import cv2
import numpy as np

from resight.boxes import Floats, cut, sizes
from resight.pictures import Picture, resize

_STRIPES, _ROWS, _COLUMNS = 4, 8, 12  # rows in a stripe
_LEVELS = 6  # of lightness and of each colour axis
_CHROMA = 24  # the colour axes span this far on each side of grey; street clothes rarely go further
_BINS = _LEVELS**3
_TRIM = np.array([0.2, 0.08, -0.2, -0.08])  # the edges of a box are background


def describe(picture: Picture, boxes: Floats) -> Floats:
    """A unit vector for each box: the root of a colour histogram in each horizontal stripe."""
    if not len(boxes):
        return np.zeros((0, _STRIPES * _BINS))
    cores = boxes + np.tile(sizes(boxes), 2) * _TRIM
    patches = [resize(cut(picture, core), height=_STRIPES * _ROWS, width=_COLUMNS) for core in cores]
    lab = cv2.cvtColor(np.concatenate(patches), cv2.COLOR_RGB2Lab).reshape(-1, _ROWS * _COLUMNS, 3)
    position = (lab - [0, 128 - _CHROMA, 128 - _CHROMA]) / [255, 2 * _CHROMA, 2 * _CHROMA] * (_LEVELS - 1)
    # Each pixel is shared between neighbouring bins, so that a slight change of light changes little.
    shares = np.maximum(1 - np.abs(position.clip(0, _LEVELS - 1)[..., None] - np.arange(_LEVELS)), 0)
    colours = (shares[:, :, 1, :, None] * shares[:, :, 2, None, :]).reshape(len(lab), -1, _LEVELS**2)
    counts = (shares[:, :, 0].transpose(0, 2, 1) @ colours).reshape(len(boxes), -1)
    return np.asarray(np.sqrt(counts / counts.sum(1, keepdims=True)))
