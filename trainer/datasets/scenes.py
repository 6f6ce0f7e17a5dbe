"""Whole frames with the people in them, for person search."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from resight.boxes import Floats
from trainer.datasets.labelled import Box, Crop, CropSet, Part, Retrieval

_HELD_OUT_EVERY = 50  # each takes every frame that shows them out of training


class Person(NamedTuple):
    box: Box
    identity: str | None


class Scene(NamedTuple):
    path: Path
    people: tuple[Person, ...]
    camera: int
    seconds: float = 0.0

    @property
    def boxes(self) -> Floats:
        return np.array([person.box for person in self.people], float).reshape(-1, 4)

    def crop(self, person: Person) -> Crop:
        return Crop(self.path, person.identity or "", self.camera, self.seconds, person.box)


class Query(NamedTuple):
    scene: int
    person: Person
    gallery: tuple[int, ...] | None = None  # by default, every other scene


@dataclass(frozen=True)
class Search:
    """Frames that the query's camera took less than `gap_seconds` away are left out of its gallery."""

    scenes: list[Scene]
    queries: list[Query]
    gap_seconds: float = 0.0
    context: tuple[int, int] = (30, 4)  # CBGM's frames, and people of the query's frame

    @classmethod
    def among(cls, scenes: list[Scene], identities: Collection[str], *, gap_seconds: float = 0) -> Search:
        """Up to five evenly spread sightings of each identity are queries."""
        sightings: dict[str | None, list[Query]] = {identity: [] for identity in sorted(identities)}
        for place, scene in enumerate(scenes):
            for person in scene.people:
                sightings.get(person.identity, []).append(Query(place, person))
        spread = (own[len(own) // 10 :: len(own) // 5 + 1] for own in sightings.values())
        return cls(scenes, [query for own in spread for query in own], gap_seconds)

    def as_crops(self) -> Retrieval:
        queries = [self.scenes[query.scene].crop(query.person) for query in self.queries]
        return Retrieval(queries, _labelled_crops(self.scenes), self.gap_seconds or math.inf)


@dataclass(frozen=True)
class SceneSet:
    name: str
    terms: str
    train: list[Scene]
    development: Search
    test: Search

    def part(self, part: Part) -> Search:
        return self.development if part == "development" else self.test

    def merged(self) -> SceneSet:
        """With its development part given back to training."""
        return replace(self, train=self.train + self.development.scenes, development=Search([], []))

    def as_crops(self) -> CropSet:
        parts = self.development.as_crops(), self.test.as_crops()
        return CropSet(self.name, "person", self.terms, _labelled_crops(self.train), *parts)

    def as_scenes(self) -> SceneSet:
        return self


def _labelled_crops(scenes: list[Scene]) -> list[Crop]:
    return [scene.crop(person) for scene in scenes for person in scene.people if person.identity is not None]


def identities_in(scenes: list[Scene]) -> set[str]:
    return {person.identity for scene in scenes for person in scene.people if person.identity is not None}


def with_development(name: str, terms: str, train: list[Scene], test: Search) -> SceneSet:
    held_out = set(sorted(identities_in(train))[::_HELD_OUT_EVERY])
    kept = [scene for scene in train if not held_out & identities_in([scene])]
    others = [scene for scene in train if held_out & identities_in([scene])]
    return SceneSet(name, terms, kept, Search.among(others, held_out), test)


def corners(left: float, top: float, width: float, height: float) -> Box:
    """Without what lies left of or above the frame."""
    left, top, width, height = map(float, (left, top, width, height))  # files may hold 8-bit integers
    return max(0, left), max(0, top), left + width, top + height


def is_empty(box: Box) -> bool:
    return box[2] <= box[0] or box[3] <= box[1]
