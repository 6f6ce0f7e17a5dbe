"""How the camera, and the things in some boxes, moved between two frames."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.boxes import Floats, sizes
from resight.detector.frame import Frame

_ERROR_PIXELS = 1.0  # by which a point may miss its origin when followed there and back
_STILL_PIXELS = 0.1
_MIN_POINTS = 4


def _grid(xs: Floats, ys: Floats) -> Floats:
    return np.stack(np.meshgrid(xs, ys), -1).reshape(-1, 2)


_IN_FRAME = _grid(np.linspace(0.05, 0.95, 8), np.linspace(0.05, 0.95, 6))
_IN_BOX = _grid(np.linspace(0.35, 0.65, 3), np.linspace(0.15, 0.55, 3))  # a person's trunk, not their legs


@dataclass(frozen=True)
class Motion:
    zoom: float
    pan: Floats  # the camera moved a point p to zoom × p + pan
    shifts: Floats  # N×2: how far each box moved, the camera's part included; NaN where unknown


def measure_motion(earlier: Frame, later: Frame, boxes: Floats, *, panning: bool) -> Motion:
    if not panning and not len(boxes):
        return Motion(1.0, np.zeros(2), np.zeros((0, 2)))
    extent = np.array(later.shape[::-1])
    scenery = _IN_FRAME * extent
    covered = ((scenery[:, None] >= boxes[:, :2]) & (scenery[:, None] <= boxes[:, 2:])).all(2).any(1)
    scenery = scenery[~covered & panning]
    bodies = (boxes[:, None, :2] + _IN_BOX * sizes(boxes)[:, None]).reshape(-1, 2)
    scale = later.grey.shape[1] / later.shape[1]
    moves, sound = _follow(earlier, later, np.concatenate([scenery, bodies]) * scale)
    moves /= scale

    count = len(scenery)
    zoom, pan = _camera_motion(scenery[sound[:count]], moves[:count][sound[:count]], pixel=1 / scale)
    return Motion(zoom, pan, _medians(moves[count:], sound[count:]))


def _medians(moves: Floats, sound: NDArray[np.bool_]) -> Floats:
    """Of each box's sound points."""
    ordered = np.sort(np.where(sound[:, None], moves, np.nan).reshape(-1, len(_IN_BOX), 2), 1)  # NaN last
    rows, counts = np.arange(len(ordered)), sound.reshape(-1, len(_IN_BOX)).sum(1)
    medians = (ordered[rows, (counts - 1) // 2] + ordered[rows, counts // 2]) / 2
    return np.where(counts[:, None] >= _MIN_POINTS, medians, np.nan)


def _follow(earlier: Frame, later: Frame, points: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    def flow(first: Frame, second: Frame, start: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        end, found, _ = cv2.calcOpticalFlowPyrLK(
            first.grey, second.grey, start, start.copy(), winSize=(11, 11), maxLevel=3
        )
        return np.asarray(end, np.float32), found.ravel() == 1

    points = points.astype(np.float32)
    if not len(points):
        return points, np.zeros(0, bool)
    ahead, found_ahead = flow(earlier, later, points)
    back, found_back = flow(later, earlier, ahead)
    return ahead - points, found_ahead & found_back & (np.linalg.norm(back - points, axis=1) < _ERROR_PIXELS)


def _camera_motion(points: Floats, moves: Floats, *, pixel: float) -> tuple[float, Floats]:
    if len(points) >= 2 * _MIN_POINTS and np.median(np.abs(moves).max(1)) > _STILL_PIXELS * pixel:
        matrix, agreeing = cv2.estimateAffinePartial2D(points, points + moves, ransacReprojThreshold=pixel)
        if matrix is not None and agreeing.mean() >= 0.5:
            zoom, middle = float(np.hypot(*matrix[:, 0])), points.mean(0)
            return zoom, matrix @ [*middle, 1] - zoom * middle
    return 1.0, np.zeros(2)
