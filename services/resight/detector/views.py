"""Chooses a tracklet's few crops: sharp, unoccluded, and unlike each other."""

from dataclasses import dataclass
from itertools import combinations

import cv2
import numpy as np

from resight.boxes import Floats, cut, cut_off, sizes
from resight.detector.frame import Frame
from resight.detector.tracker import Observation
from resight.pictures import Picture, encode_jpeg, resize
from resight.v1.topics_pb2 import View
from resight.wire import SECOND, pack_box

MAX_VIEWS = 4
_CROP_SIDE = 256
_AMPLE_EXTENT = 128  # pixels; a larger crop tells the embedder no more
_SHARP = 8.0  # deviation of the Laplacian at which sharpness counts half
_CUT_OFF = 0.6  # what a box at the frame's edge is worth
_USABLE = 0.5  # share of the best view's quality
_STALE_NS = 24 * 3600 * SECOND  # or a parked car's scene would keep passers-by past erasure and retention
_WORTH_REPLACING = 1.1  # each new view costs an embedding


@dataclass(frozen=True)
class _Candidate:
    quality: float
    looks: Floats
    time_ns: int


@dataclass(frozen=True)
class _Kept:
    candidate: _Candidate
    view: View


class BestViews:
    def __init__(self) -> None:
        self._kept: list[_Kept] = []  # best first
        self.scene_jpeg = b""  # around the best view

    @property
    def views(self) -> list[View]:
        return [kept.view for kept in self._kept]

    def offer(self, frame: Frame, seen: Observation) -> None:
        crop = cut(frame.picture, seen.box)
        new = _Candidate(_quality(crop, seen, frame.shape), seen.looks, frame.time_ns)
        if self._kept and abs(frame.time_ns - self._kept[0].candidate.time_ns) > _STALE_NS:
            self._kept = []
        others = self._kept
        is_best = not others or new.quality > others[0].candidate.quality
        if len(others) == MAX_VIEWS:
            choices = [list(rest) for rest in combinations(others, MAX_VIEWS - 1)]
            if not is_best:  # only the best view's scene is kept, so that view must stay
                choices.pop()
            others = max(choices, key=lambda rest: _worth(rest, new))
            if _worth(others, new) < _WORTH_REPLACING * _worth(self._kept):
                return
        best = max([new.quality, *(kept.candidate.quality for kept in others)])
        if new.quality >= _USABLE * best:
            view = View(
                frame=frame.number,
                capture_time_ns=frame.time_ns,
                box=pack_box(seen.box),
                crop_jpeg=encode_jpeg(crop, longest_side=_CROP_SIDE),
            )
            usable = [kept for kept in others if kept.candidate.quality >= _USABLE * best]
            ranked = [*usable, _Kept(new, view)]
            self._kept = sorted(ranked, key=lambda kept: -kept.candidate.quality)
            if is_best:
                self.scene_jpeg = frame.scene_jpeg


def _quality(crop: Picture, seen: Observation, frame_shape: tuple[int, int]) -> float:
    grey = cv2.cvtColor(resize(crop, height=64, width=32), cv2.COLOR_RGB2GRAY)
    detail = float(cv2.meanStdDev(cv2.Laplacian(grey, cv2.CV_16S))[1].item())
    size = min(1.0, float(np.sqrt(sizes(seen.box).prod())) / _AMPLE_EXTENT)
    whole = (1.01 - seen.hidden) ** 5 * (_CUT_OFF if cut_off(seen.box, frame_shape).any() else 1)
    whole *= seen.track.steadiness**2  # a box that jumps in height holds two people, or half of one
    return float(seen.score**2 * whole * size**0.5 * (detail + 1) / (detail + _SHARP))


def _worth(kept: list[_Kept], *more: _Candidate) -> float:
    """The sum of qualities, each discounted by how much it repeats a better view in looks and in time."""
    ranked = sorted([*(each.candidate for each in kept), *more], key=lambda each: -each.quality)
    total = 0.0
    for place, view in enumerate(ranked):
        novelties = (
            5 * (1 - float(view.looks @ better.looks))
            + min(0.6, abs(view.time_ns - better.time_ns) / (8 * SECOND))
            for better in ranked[:place]
        )
        total += view.quality * min([1.0, *novelties])
    return total
