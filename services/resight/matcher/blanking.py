"""Paints someone erased, or a masked region, out of a sighting's pictures."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from resight.boxes import Flags, Floats, cut, intersections, shares_within, sizes
from resight.matcher.footprint import Footprint
from resight.pictures import decode_picture, encode_jpeg
from resight.v1.topics_pb2 import Erasure, Tracklet, View
from resight.v1.types_pb2 import Polygon
from resight.wire import pack_box, unpack_box

_GREY = 128
_WHOLLY = 0.999
_GRID = 64, 64  # on which a box's share in a region is measured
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


def blank_regions(tracklet: Tracklet, views: Sequence[View], erasure: Erasure) -> bool:
    """In these of its views. False if nothing was left to blank."""

    def painted(jpeg: bytes, shown: Floats, quality: int) -> bytes:
        picture = decode_picture(jpeg).copy()
        picture[_region(erasure.regions, shown, picture.shape[1::-1])] = _GREY
        return encode_jpeg(picture, longest_side=max(picture.shape), quality=quality)

    changed = False
    for view in (each for each in views if erasure.key not in each.masked_by):
        shown = _shown(tracklet, view)
        if touching := _region(erasure.regions, shown, _GRID).any():
            view.crop_jpeg = painted(view.crop_jpeg, shown, _CROP_QUALITY)
        if with_scene := view == tracklet.views[0] and tracklet.scene_jpeg:
            tracklet.scene_jpeg = painted(tracklet.scene_jpeg, np.array([0.0, 0, 1, 1]), _SCENE_QUALITY)
        if touching or with_scene:
            view.masked_by.append(erasure.key)
            changed = True
    return changed


def lies_within(tracklet: Tracklet, views: Sequence[View], regions: Sequence[Polygon]) -> bool:
    """Whether the regions, in these of its views, hold most of what its vector was made from."""
    shares = (_region(regions, _shown(tracklet, view), _GRID).mean() for view in views)
    return bool(2 * sum(shares) > len(tracklet.views))


def _shown(tracklet: Tracklet, view: View) -> Floats:
    """Its box, in fractions of the frame."""
    return np.asarray(unpack_box(view.box) / np.maximum([tracklet.frame_width, tracklet.frame_height] * 2, 1))


def _region(regions: Sequence[Polygon], shown: Floats, size: Sequence[int]) -> Flags:
    """In a picture of this width and height. A pixel wider than drawn, as the detector's masks are."""
    region, scale = Image.new("L", (size[0], size[1])), size / np.maximum(sizes(shown), 1e-4)
    for polygon in regions:
        corners = ([(corner.x, corner.y) for corner in polygon.corners] - shown[:2]) * scale
        ImageDraw.Draw(region).polygon(corners.ravel().tolist(), fill=1)
    return np.asarray(region.filter(ImageFilter.MaxFilter(3))) > 0


def _painted(jpeg: bytes, shown: Floats, boxes: Floats, quality: int) -> bytes:
    """`shown` is the part of the frame that the picture shows."""
    picture = decode_picture(jpeg).copy()
    scale = picture.shape[1::-1] / np.maximum(sizes(shown), 1)
    for box in (boxes - np.tile(shown[:2], 2)) * np.tile(scale, 2):
        cut(picture, box)[:] = _GREY
    return encode_jpeg(picture, longest_side=max(picture.shape), quality=quality)
