"""Finds people and vehicles in pictures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.boxes import Floats, clipped, sizes, to_xywh
from resight.inference.bundle import Preprocessing
from resight.inference.engine import Engine
from resight.inference.fitting import fit
from resight.pictures import Picture

STRIDE = 32  # every side that a detector sees is a multiple of this,
MIN_SIDE, MAX_SIDE = 64, 1536  # and lies in this range

_WEAK = 0.55  # share of the bundle's threshold below which a box is dropped
_SAME_OBJECT = 0.6  # overlap above which the weaker of two boxes is a duplicate
_MAX_ENLARGEMENT = 2.0
# DETR's 100 boxes all grow doubtful in a crowd, so it shows in their mean score and not in a count.
_FEWEST_BOXES = 100
_CROWDED_FRAME, _CROWDED_MOSAIC = 0.22, 0.28  # the severed limbs in a mosaic score too


@dataclass(frozen=True)
class Detections:
    boxes: Floats  # N×4: left, top, right, bottom in pixels
    scores: Floats
    kinds: NDArray[np.str_]
    confident: NDArray[np.bool_]  # the others may continue a track, but not start one
    crowded: bool = False  # there is more than the detector can tell apart

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.integer]) -> Detections:
        return Detections(self.boxes[rows], self.scores[rows], self.kinds[rows], self.confident[rows])

    def distinct(self) -> Detections:
        """Best first, and without the duplicates of better ones."""
        kinds = np.unique(self.kinds, return_inverse=True)[1].tolist()
        kept = cv2.dnn.NMSBoxesBatched(
            to_xywh(self.boxes).tolist(), self.scores.tolist(), kinds, 0, _SAME_OBJECT
        )
        return self[np.array(kept, int)]


class Query(NamedTuple):
    picture: Picture
    fitted: bool = False  # it has a size that the detector takes, and is seen as it is
    light: bool = False  # for the light detector


class Sight(NamedTuple):
    """What may be asked of some detectors."""

    frame_pixels: int = 0  # at which they see a whole frame; 0 unless they take regions too
    has_light: bool = False


def frame_scale(pixels: int, picture_shape: tuple[int, ...]) -> float:
    """How much a picture is enlarged to fill the detector's budget of pixels."""
    share = pixels / (picture_shape[0] * picture_shape[1])
    return min(float(np.sqrt(share)), _MAX_ENLARGEMENT)


def input_size(preprocessing: Preprocessing, picture_shape: tuple[int, ...]) -> tuple[int, int]:
    """The height and width at which a detector sees a picture."""
    if not preprocessing.keep_aspect:
        return preprocessing.height, preprocessing.width
    sides = np.array(picture_shape[:2]) * frame_scale(
        preprocessing.height * preprocessing.width, picture_shape
    )
    height, width = np.clip(np.round(sides / STRIDE) * STRIDE, MIN_SIDE, MAX_SIDE)
    return int(height), int(width)


class DetectionModel:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._preprocessing = engine.bundle.manifest.preprocessing
        self._kinds = np.array(list(engine.bundle.manifest.thresholds))
        self._thresholds = np.array(list(engine.bundle.manifest.thresholds.values()))

    def detect(self, pictures: Sequence[Picture], *, fitted: bool = False) -> list[Detections]:
        """Each picture's detections, best first. Pictures that the model sees at one size share a batch."""
        batches = defaultdict(list)
        for place, picture in enumerate(pictures):
            size = picture.shape[:2] if fitted else input_size(self._preprocessing, picture.shape)
            batches[size].append(place)
        found = {}
        for (height, width), places in batches.items():
            batch, windows = fit([pictures[p] for p in places], height, width, self._preprocessing)
            outputs = self.engine.run(batch)
            for place, window, scores, boxes in zip(
                places, windows, outputs["scores"], outputs["boxes"], strict=True
            ):
                mean = float(scores.max(1).sum()) / max(len(scores), _FEWEST_BOXES)
                found[place] = replace(
                    self._select(scores, boxes, window, pictures[place].shape),
                    crowded=mean >= (_CROWDED_MOSAIC if fitted else _CROWDED_FRAME),
                )
        return [found[place] for place in range(len(pictures))]

    def _select(
        self, scores: Floats, boxes: Floats, window: Floats, picture_shape: tuple[int, ...]
    ) -> Detections:
        height, width = picture_shape[:2]
        rows = np.unique(np.nonzero(scores >= _WEAK * self._thresholds)[0])  # a few, of up to thousands
        scores, boxes = scores[rows], (boxes[rows] - np.tile(window[:2], 2)) / np.tile(sizes(window), 2)
        boxes = clipped(boxes * [width, height, width, height], picture_shape)
        columns, best = scores.argmax(1), scores.max(1)
        thresholds = self._thresholds[columns]
        usable = (best >= _WEAK * thresholds) & (sizes(boxes) >= 2).all(1)
        return Detections(boxes, best, self._kinds[columns], best >= thresholds)[usable].distinct()


class Detectors:
    """A heavy detector, and perhaps a light one that was distilled from it."""

    def __init__(self, heavy: DetectionModel, light: DetectionModel | None = None) -> None:
        self.heavy, self._light = heavy, light
        manifests = [model.engine.bundle.manifest for model in (heavy, light) if model]
        size, regional = manifests[0].preprocessing, all(manifest.takes_regions for manifest in manifests)
        self.sight = Sight(size.height * size.width if regional else 0, has_light=light is not None)

    def answer(self, queries: Sequence[Query]) -> list[Detections]:
        found: dict[int, Detections] = {}
        for fitted, light in {query[1:] for query in queries}:
            places = [place for place, query in enumerate(queries) if query[1:] == (fitted, light)]
            model = (light and self._light) or self.heavy
            found |= zip(
                places, model.detect([queries[p].picture for p in places], fitted=fitted), strict=True
            )
        return [found[place] for place in range(len(queries))]
