"""A crowd is detected in parts, since a detector may have only so many boxes to give."""

from collections.abc import Generator
from dataclasses import replace

import numpy as np

from resight.inference.detection import DetectionModel, Detections, Query
from resight.pictures import Picture

_HALVINGS = 4
_OVERLAP = 0.2  # of the side that is halved; one of a crowd fits in it
_BORDER_PIXELS = 2


def detect_everyone(model: DetectionModel, picture: Picture) -> Detections:
    """For a picture on its own, whose parts have no other camera's to share a batch with."""
    parts = in_parts(Query(picture))
    try:
        query = next(parts)
        while True:
            query = parts.send(model.detect([query.picture])[0])
    except StopIteration as end:
        found: Detections = end.value
        return found


def in_parts(query: Query, halvings: int = _HALVINGS) -> Generator[Query, Detections, Detections]:
    """What the picture holds. Each half of a crowded one is looked at again, and halved in its turn."""
    found = yield query
    if not (found.crowded and halvings):
        return found
    height, width = query.picture.shape[:2]
    axis = int(height > width)  # in a box, 0 is across and 1 is down
    near, far = (round(max(height, width) * (1 + sign * _OVERLAP) / 2) for sign in (-1, 1))
    halves = []
    for part in np.s_[:far], np.s_[near:]:
        picture = query.picture[part] if axis else query.picture[:, part]
        halves.append((yield from in_parts(Query(picture, light=query.light), halvings - 1)))
    first, second = halves
    second = replace(second, boxes=second.boxes + near * (np.arange(4) % 2 == axis))
    near, far = near + _BORDER_PIXELS, far - _BORDER_PIXELS
    kept = (
        first[first.boxes[:, axis + 2] < far],
        second[second.boxes[:, axis] > near],
        found[(found.boxes[:, axis] <= near) & (found.boxes[:, axis + 2] >= far)],  # whole in neither half
    )
    columns = zip(*((each.boxes, each.scores, each.kinds, each.confident) for each in kept), strict=True)
    boxes, scores, kinds, confident = map(np.concatenate, columns)
    return Detections(boxes, scores, kinds, confident).distinct()
