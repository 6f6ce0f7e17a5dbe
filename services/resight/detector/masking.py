"""Blanks a camera's masked regions, in whatever copy of a frame is asked for."""

from collections.abc import Iterable
from functools import lru_cache, partial

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.detector.frame import Frame
from resight.pictures import Picture
from resight.v1.topics_pb2 import FrameEvent, Source

_Outlines = tuple[tuple[tuple[float, float], ...], ...]

_GREY = 128


def masked(frames: Iterable[Frame], event: FrameEvent, source: Source) -> Iterable[Frame]:
    """By the event's masks. The open source keeps them, for an end that the detector has to make up."""
    masks = source.masks
    if event.HasField("source") and event.source.masks != masks:
        del masks[:]
        masks.extend(event.source.masks)
    if not masks:
        return frames
    outlines = tuple(tuple((corner.x, corner.y) for corner in mask.corners) for mask in masks)
    return (frame.through(partial(_blanked, outlines)) for frame in frames)


def _blanked(outlines: _Outlines, picture: Picture) -> Picture:
    picture = picture.copy()  # it may be the decoder's own
    cv2.copyTo(np.full_like(picture, _GREY), _region(outlines, picture.shape[:2]), picture)
    return picture


@lru_cache(maxsize=64)
def _region(outlines: _Outlines, shape: tuple[int, int]) -> NDArray[np.uint8]:
    """A pixel wider than drawn, since one on the border mixes both sides."""
    region = np.zeros(shape, np.uint8)
    for outline in outlines:  # one by one, or two that overlap would cancel out
        cv2.fillPoly(region, [np.rint(np.multiply(outline, shape[::-1]) - 0.5).astype(np.int32)], 1)
    return np.asarray(cv2.dilate(region, np.ones((3, 3), np.uint8)), np.uint8)
