"""Crops with identities, and the parts into which a data set is divided."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

import numpy as np

from resight.boxes import cut
from resight.errors import InputError
from resight.pictures import Picture, decode_picture, pictures_in, read_picture
from resight.vocabulary import Kind

Part = Literal["development", "test"]
Box = tuple[float, float, float, float]  # left, top, right, bottom

_HELD_OUT_EVERY = 15


class Crop(NamedTuple):
    path: Path
    identity: str
    camera: int
    seconds: float = 0.0
    box: Box | None = None  # if the file shows more
    jpeg: bytes = b""  # if there is no file, and `path` only names it

    def read(self) -> Picture:
        picture = decode_picture(self.jpeg) if self.jpeg else read_picture(self.path)
        if self.box and not (picture := cut(picture, np.array(self.box))).size:
            raise InputError(f"The box {self.box} lies outside {self.path}.")
        return picture


@dataclass(frozen=True)
class Retrieval:
    """A query's matches do not count if its own camera took them less than `gap_seconds` away."""

    queries: list[Crop]
    gallery: list[Crop]
    gap_seconds: float = math.inf
    draws: int = 0  # if any, the mean over so many galleries of one crop per identity, asked by the rest

    @classmethod
    def among(cls, crops: list[Crop], *, gap_seconds: float = math.inf) -> Retrieval:
        """Every crop is a query against the rest."""
        return cls(crops, crops, gap_seconds)

    @property
    def crops(self) -> list[Crop]:
        return list(dict.fromkeys([*self.queries, *self.gallery]))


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

    def merged(self) -> CropSet:
        """With its development part given back to training."""
        return replace(self, train=[*self.train, *self.development.crops], development=Retrieval([], []))

    def as_crops(self) -> CropSet:
        return self

    def as_scenes(self) -> NoReturn:
        raise InputError(
            f"{self.name} holds crops, and COAT needs whole frames: CUHK-SYSU, PRW or MOTChallenge."
        )


def with_development(name: str, kind: Kind, terms: str, train: list[Crop], test: Retrieval) -> CropSet:
    """Keeps every 15th of the identities that two cameras saw out of training; more, if they are few."""
    identities = seen_twice(train)
    every = max(2, min(_HELD_OUT_EVERY, len(identities) // 2))
    held_out = identities[every - 1 :: every]
    kept = with_identities(train, {crop.identity for crop in train} - set(held_out))
    return CropSet(name, kind, terms, kept, Retrieval.among(with_identities(train, held_out)), test)


def parse_names(folder: Path, pattern: str, *, example: str) -> list[tuple[Path, str, int]]:
    """Each picture's path, with the identity and the number that `pattern` finds in its name."""
    parsed = []
    for path in pictures_in(folder):
        match = re.match(pattern, path.name)
        if match is None:
            raise InputError(f"{path} should be named like {example}.")
        parsed.append((path, match[1], int(match[2] or 0)))
    if not parsed:
        raise InputError(f"{folder} should hold pictures named like {example}.")
    return parsed


def parse_lines(path: Path, pattern: str, *, example: str) -> list[tuple[str, ...]]:
    """What `pattern` finds in each line that is not blank."""
    parsed = []
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if match := re.fullmatch(pattern, line.strip()):
            parsed.append(match.groups())
        elif line.strip():
            raise InputError(f"Line {number} of {path} should look like: {example}")
    return parsed


def identities_of(crops: Iterable[Crop]) -> list[str]:
    return sorted({crop.identity for crop in crops})


def seen_twice(crops: Iterable[Crop]) -> list[str]:
    """The identities that more than one camera saw."""
    cameras = Counter(identity for identity, _ in {(crop.identity, crop.camera) for crop in crops})
    return sorted(identity for identity, count in cameras.items() if count > 1)


def with_identities(crops: Iterable[Crop], identities: Collection[str]) -> list[Crop]:
    wanted = set(identities)
    return [crop for crop in crops if crop.identity in wanted]
