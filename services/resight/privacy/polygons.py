"""What can be a camera's masks."""

from collections.abc import Sequence

import numpy as np

from resight.errors import InputError
from resight.v1.types_pb2 import Polygon
from resight.vocabulary import MAX_CORNERS, MAX_MASKS


def parse_polygon(text: str, *, whole: int = 1) -> list[tuple[float, float]]:
    """Corners as `x,y x,y`, in fractions of the frame. In the text, its full side is `whole`."""
    try:
        return [(float(x) / whole, float(y) / whole) for x, y in (each.split(",") for each in text.split())]
    except ValueError:
        example = f"0,0 {whole / 2:g},0 {whole / 2:g},{whole}"
        raise InputError(f"{text[:60]!r} is not a polygon; write its corners like {example}.") from None


def check_polygons(polygons: Sequence[Polygon]) -> None:
    if len(polygons) > MAX_MASKS:
        raise InputError(f"A camera has at most {MAX_MASKS} masks, not {len(polygons)}.")
    for polygon in polygons:
        _check(polygon)


def _check(polygon: Polygon) -> None:
    corners = np.array([(corner.x, corner.y) for corner in polygon.corners])
    if not 3 <= len(corners) <= MAX_CORNERS:
        raise InputError(f"A mask has 3 to {MAX_CORNERS} corners, not {len(corners)}.")
    if not ((corners >= 0) & (corners <= 1)).all():
        raise InputError("A mask's corners are fractions of the frame's width and height, from 0 to 1.")
    if np.linalg.matrix_rank(corners - corners[0]) < 2:
        raise InputError("A mask's corners lie on one line, so it would hide nothing.")
