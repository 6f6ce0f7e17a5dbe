"""Geometry of boxes held as arrays whose last axis is left, top, right, bottom."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resight.pictures import Picture

Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]

_EDGE = 0.008  # of the picture's longer side


def sizes(boxes: Floats) -> Floats:
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def areas(boxes: Floats) -> Floats:
    return np.asarray(np.maximum(sizes(boxes), 0).prod(-1))


def intersections(first: Floats, second: Floats) -> Floats:
    """Shared area of every pair: N×M."""
    near = np.maximum(first[:, None, :2], second[None, :, :2])
    far = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return areas(np.concatenate([near, far], -1))


def shares_within(boxes: Floats, others: Floats) -> Floats:
    """For each box, the largest share of it that lies in one of the others."""
    return np.asarray(intersections(boxes, others).max(1, initial=0) / np.maximum(areas(boxes), 1e-9))


def grown(boxes: Floats, margins: Floats | float) -> Floats:
    """With a margin on every side, in units of the root of the box's area."""
    return np.asarray(boxes + (margins * np.sqrt(areas(boxes)))[..., None] * [-1, -1, 1, 1])


def overlaps(first: Floats, second: Floats) -> Floats:
    """Intersection over union of every pair: N×M."""
    shared = intersections(first, second)
    return np.asarray(shared / np.maximum(areas(first)[:, None] + areas(second) - shared, 1e-9))


def clipped(boxes: Floats, picture_shape: tuple[int, ...]) -> Floats:
    height, width = picture_shape[:2]
    return np.minimum(np.maximum(boxes, 0), [width, height, width, height])


def cut_off(boxes: Floats, picture_shape: tuple[int, ...]) -> Flags:
    """Which sides of each box lie on the picture's edge, so that the thing itself may go on beyond them."""
    extent = np.array(picture_shape[1::-1])
    margins = np.concatenate([boxes[..., :2], extent - boxes[..., 2:]], -1)
    return np.asarray(margins < _EDGE * extent.max())


def to_xywh(boxes: Floats) -> Floats:
    return np.concatenate([boxes[..., :2], sizes(boxes)], -1)


def from_xywh(boxes: ArrayLike) -> Floats:
    xywh = np.asarray(boxes, float)
    return np.concatenate([xywh[..., :2], xywh[..., :2] + xywh[..., 2:]], -1)


def cut(picture: Picture, box: Floats) -> Picture:
    """The part of the picture that the box touches. It is empty only if the box lies outside."""
    left, top, right, bottom = (max(0.0, side) for side in box.tolist())
    return picture[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
