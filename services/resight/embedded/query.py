"""Works out whom a query picture shows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from resight.boxes import Floats, areas, centres, clipped, sizes
from resight.errors import AmbiguousPictureError, InputError
from resight.inference.detection import Detections
from resight.pictures import Picture, resize
from resight.results import Subject
from resight.v1 import types_pb2
from resight.v1.matcher_pb2 import SearchRequest
from resight.wire import pack_box, pack_kind, unpack_box, unpack_kind

_FILLED = 0.6  # share of the picture within one box
_SMALL_SIDE = 400  # pixels; no camera takes a whole photograph this small
_TINY_SIDE = 96  # too small to hold two people that a detector could tell apart
_UPRIGHT = 1.9  # height over width: narrower than an upright video frame
_NARROW_WIDTH = 320  # and than a phone's screenshot


def choose_subject(
    picture: Picture, request: SearchRequest, detect: Callable[[Picture], Detections]
) -> types_pb2.Subject:
    """The detector is asked only if the request and the picture's shape leave a doubt."""
    height, width = picture.shape[:2]
    kind, whole = request.filter.kind, pack_box(np.array([0.0, 0, width, height]))
    if request.HasField("box"):
        return types_pb2.Subject(kind=kind, box=pack_box(_inside(unpack_box(request.box), picture)))
    if (
        request.crop
        or max(height, width) <= _TINY_SIDE
        or (_UPRIGHT * width <= height and width <= _NARROW_WIDTH)
    ):
        return types_pb2.Subject(kind=kind, box=whole)

    found = _of_kind(detect(picture), kind)
    if not found.confident.any() and max(height, width) > _SMALL_SIDE:
        found = _of_kind(_from_further_away(picture, detect), kind)
    filling = found[areas(found.boxes) >= _FILLED * height * width]
    if len(filling):  # the detector's idea of the kind is not imposed: it sees too little of a crop
        return types_pb2.Subject(kind=kind, box=whole, score=filling.scores[0])
    subjects = subjects_of(found[found.confident])
    if len(subjects) > 1:
        raise AmbiguousPictureError([Subject.unpack(subject) for subject in subjects])
    if subjects:
        return subjects[0]
    if max(height, width) <= _SMALL_SIDE:
        return types_pb2.Subject(kind=kind, box=whole)
    raise InputError(
        f"No {unpack_kind(kind) if kind else 'person or vehicle'} was found in the picture; mark one with "
        "--box X,Y,W,H, or search for the whole picture with --crop."
    )


def _of_kind(found: Detections, kind: int) -> Detections:
    return found[found.kinds == unpack_kind(kind)] if kind else found


def _from_further_away(picture: Picture, detect: Callable[[Picture], Detections]) -> Detections:
    """Detectors learn on scenes, and can miss what fills a picture until it has some room around it."""
    scale = _SMALL_SIDE / 2 / max(picture.shape[:2])
    height, width = (max(1, round(side * scale)) for side in picture.shape[:2])
    margin = _SMALL_SIDE // 2
    room = (margin, margin), (margin, margin), (0, 0)
    found = detect(np.pad(resize(picture, height=height, width=width), room, constant_values=128))
    return replace(found, boxes=clipped((found.boxes - margin) / scale, picture.shape))


def subjects_of(found: Detections) -> list[types_pb2.Subject]:
    """From left to right."""
    return [
        types_pb2.Subject(kind=pack_kind(found.kinds[n]), box=pack_box(found.boxes[n]), score=found.scores[n])
        for n in np.argsort(centres(found.boxes)[:, 0])
    ]


def _inside(box: Floats, picture: Picture) -> Floats:
    if not (np.isfinite(box).all() and (sizes(box) > 0).all()):
        raise InputError("A box is X,Y,W,H in pixels, with a width and a height above zero.")
    inside = clipped(box, picture.shape)
    if not areas(inside):
        given = ",".join(f"{value:g}" for value in (*box[:2], *sizes(box)))
        raise InputError(
            f"The box {given} lies outside the picture, which is {picture.shape[1]}×{picture.shape[0]}."
        )
    return inside
