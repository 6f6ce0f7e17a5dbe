"""Market-1501 as a site's gallery: its file names give each crop's camera, sequence and frame."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path

import numpy as np

from benchmarks.crop_vectors import vectors_of
from resight.detector.views import MAX_VIEWS
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.inference.embedding import Vectors, unit
from resight.inference.models import Models
from trainer.datasets import load_dataset
from trainer.datasets.labelled import Crop
from trainer.evaluation.no_match import camera_scores

_FPS = 25
_PAUSE_SECONDS = 5  # crops of one person and camera that lie further apart are two sightings
_NOBODY = "0000"  # false detections, each a sighting of its own


@dataclass(frozen=True)
class Seen:
    identity: str
    camera: str
    first: float  # seconds
    last: float
    views: Vectors


class Market:
    def __init__(self, folder: Path) -> None:
        self.bundle = find_bundle(SHIPPED_EMBEDDER, "embedder")
        self._model, self._dataset = Models().embedder(self.bundle), load_dataset(folder).as_crops()
        lengths: dict[tuple[int, int], int] = defaultdict(int)
        for crop in self._dataset.train:
            sequence, frame = _place(crop)
            lengths[crop.camera, sequence] = max(lengths[crop.camera, sequence], frame)
        # A camera's sequences follow each other, and each counts its frames anew.
        self._starts = {(c, s): sum(lengths[c, earlier] for earlier in range(1, s)) for c, s in list(lengths)}

    def training(self) -> list[Seen]:
        """With one view each, to save time."""
        groups = self._grouped(self._dataset.train)
        chosen = [crops[len(crops) // 2] for crops in groups]
        vectors = vectors_of(self._model, chosen)
        return [self._seen(crops, vector[None]) for crops, vector in zip(groups, vectors, strict=True)]

    def part(self, name: str) -> list[Seen]:
        crops = self._dataset.part("test" if name == "test" else "development").gallery
        vectors = dict(zip(crops, vectors_of(self._model, crops), strict=True))
        return [
            self._seen(group, np.array([vectors[crop] for crop in group[:MAX_VIEWS]]))
            for group in self._grouped(crops)
        ]

    def _seconds(self, crop: Crop) -> float:
        sequence, frame = _place(crop)
        return (self._starts[crop.camera, sequence] + frame) / _FPS

    def _grouped(self, crops: Sequence[Crop]) -> list[list[Crop]]:
        groups: list[list[Crop]] = []
        ordered = sorted(crops, key=lambda crop: (crop.identity, crop.camera, self._seconds(crop)))
        for (identity, _), own in groupby(ordered, lambda crop: (crop.identity, crop.camera)):
            last = -np.inf
            for crop in own:
                if identity == _NOBODY or self._seconds(crop) - last > _PAUSE_SECONDS:
                    groups.append([])
                groups[-1].append(crop)
                last = self._seconds(crop)
        return groups

    def _seen(self, crops: list[Crop], views: Vectors) -> Seen:
        first, last = self._seconds(crops[0]), self._seconds(crops[-1])
        return Seen(crops[0].identity, f"c{crops[0].camera}", first, last, views)


class Site:
    """Scores as a gallery of these sightings gives them."""

    def __init__(self, market: Market, sightings: list[Seen]) -> None:
        # A gallery's cohorts are a fair sample, as its ids are hashes.
        self.sightings = [sightings[n] for n in np.random.default_rng(0).permutation(len(sightings))]
        self.manifest = market.bundle.manifest
        self.vectors = unit(np.array([each.views.mean(0) for each in self.sightings]))
        self.identities = np.array([each.identity for each in self.sightings])
        self._cameras = np.array([int(each.camera[1:]) for each in self.sightings])

    @cached_property
    def queries(self) -> dict[str, int]:
        """One sighting of each person whom two cameras saw."""
        cameras = defaultdict(set)
        for each in self.sightings:
            cameras[each.identity].add(each.camera)
        places = {each.identity: n for n, each in enumerate(self.sightings)}
        return {who: n for who, n in places.items() if who != _NOBODY and len(cameras[who]) > 1}

    def scores(self, query: Vectors, *, averaged: bool = False) -> Vectors:
        strangers = self.manifest.strangers["person"]
        return camera_scores(
            np.vecdot(self.vectors, query),
            self._cameras,
            strangers.for_averaged_query() if averaged else strangers,
        )


def _place(crop: Crop) -> tuple[int, int]:
    sequence, frame = re.findall(r"s(\d)_(\d+)", crop.path.name)[0]
    return int(sequence), int(frame)
