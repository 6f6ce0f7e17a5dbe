"""Paints someone erased out of another sighting's pictures."""

from collections.abc import Sequence

import numpy as np

from resight.boxes import Floats, cut, intersections, shares_within, sizes
from resight.matcher.footprint import Footprint
from resight.pictures import decode_picture, encode_jpeg
from resight.v1.topics_pb2 import Tracklet
from resight.wire import pack_box, unpack_box

_GREY = 128
_WHOLLY = 0.999
_SCENE_QUALITY, _CROP_QUALITY = 75, 92  # as the detector's


def blank(tracklet: Tracklet, erased: Sequence[Footprint]) -> bool:
    """False if nothing was left to blank."""
    changed, frame = False, np.array([0.0, 0, tracklet.frame_width, tracklet.frame_height])
    for place, view in enumerate(tracklet.views):
        around = [each.around(each.moment_of(view)) for each in erased]
        boxes = np.array([box for box in around if box is not None]).reshape(-1, 4)
        done = np.array([*map(unpack_box, view.blanked)]).reshape(-1, 4)
        boxes, own = boxes[shares_within(boxes, done) < _WHOLLY], unpack_box(view.box)
        touching = boxes[intersections(boxes, own[None])[:, 0] > 0]
        if len(touching):
            view.crop_jpeg = _painted(view.crop_jpeg, own, touching, _CROP_QUALITY)
        if place == 0 and len(boxes) and tracklet.scene_jpeg:
            tracklet.scene_jpeg = _painted(tracklet.scene_jpeg, frame, boxes, _SCENE_QUALITY)
            touching = boxes
        view.blanked.extend(map(pack_box, touching))
        changed |= bool(len(touching))
    return changed


def _painted(jpeg: bytes, shown: Floats, boxes: Floats, quality: int) -> bytes:
    """`shown` is the part of the frame that the picture shows."""
    picture = decode_picture(jpeg).copy()
    scale = picture.shape[1::-1] / np.maximum(sizes(shown), 1)
    for box in (boxes - np.tile(shown[:2], 2)) * np.tile(scale, 2):
        cut(picture, box)[:] = _GREY
    return encode_jpeg(picture, longest_side=max(picture.shape), quality=quality)
