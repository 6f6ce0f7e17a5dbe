"""Crops with identities, and the parts into which a data set is divided."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from resight.errors import InputError
from resight.pictures import pictures_in
from resight.vocabulary import Kind

Part = Literal["development", "test"]


class Crop(NamedTuple):
    path: Path
    identity: str
    camera: int


@dataclass(frozen=True)
class Retrieval:
    queries: list[Crop]
    gallery: list[Crop]

    @classmethod
    def among(cls, crops: list[Crop]) -> Retrieval:
        """Every crop is a query against the rest; the protocol drops its own camera's matches."""
        return cls(crops, crops)


@dataclass(frozen=True)
class CropSet:
    name: str
    kind: Kind
    terms: str
    train: list[Crop]
    development: Retrieval  # for choosing models and thresholds
    test: Retrieval  # only for reporting

    def part(self, part: Part) -> Retrieval:
        return self.development if part == "development" else self.test


def parse_names(folder: Path, pattern: str, *, example: str) -> list[tuple[Path, str, int]]:
    """Each picture's path, with the identity and the number that `pattern` finds in its name."""
    parsed = []
    for path in pictures_in(folder):
        match = re.match(pattern, path.name)
        if match is None:
            raise InputError(f"{path} should be named like {example}.")
        parsed.append((path, match[1], int(match[2])))
    if not parsed:
        raise InputError(f"{folder} should hold pictures named like {example}.")
    return parsed


def identities_of(crops: Iterable[Crop]) -> list[str]:
    return sorted({crop.identity for crop in crops})


def with_identities(crops: Iterable[Crop], identities: Collection[str]) -> list[Crop]:
    wanted = set(identities)
    return [crop for crop in crops if crop.identity in wanted]
