"""Any number of made-up sightings whose vectors cluster as those of some labelled, real crops do."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.detector.views import MAX_VIEWS
from resight.inference.embedding import Vectors, unit
from resight.wire import SECOND

if TYPE_CHECKING:
    from trainer.datasets.labelled import Crop

START_NS, SPAN_NS = 1_800_000_000 * SECOND, 30 * 86400 * SECOND

_BATCH = 50_000
_RESEMBLANCE = 0.5  # how much of a made-up person is one real person; the rest is drawn like all of them
_SIGHTINGS_EACH = 8  # on average; their number is geometric
_CAMERA_SHIFT, _NIGHT_SHIFT = 0.3, 0.7  # lengths, in those of a real vector less the mean
_NIGHT_SHARE = 0.1  # of the cameras


class Batch(NamedTuple):
    vectors: Vectors
    cameras: NDArray[np.int64]
    grey: NDArray[np.bool_]
    first_seen_ns: NDArray[np.int64]
    ids: NDArray[np.int64]  # random, as hashes are


class Crowd:
    """A vector is a person, plus a real sighting's difference from its person, plus its camera's shift."""

    def __init__(self, real: Vectors, crops: Sequence[Crop], *, cameras: int, seed: int) -> None:
        self._seed, random = seed, np.random.default_rng(seed)
        _, people = np.unique([crop.identity for crop in crops], return_inverse=True)
        _, sightings = np.unique([f"{crop.identity} {crop.camera}" for crop in crops], return_inverse=True)
        centres = np.array([real[people == person].mean(0) for person in range(people.max() + 1)])
        views = [np.flatnonzero(sightings == each)[:MAX_VIEWS] for each in range(sightings.max() + 1)]
        self._mean = centres.mean(0)
        self._people = centres - self._mean
        self._of_crops = real - centres[people]
        self._of_sightings = np.array([self._of_crops[places].mean(0) for places in views])
        _, spreads, axes = np.linalg.svd(self._people, full_matrices=False)
        self._spread = spreads[:, None] * axes / np.float32(np.sqrt(len(centres)))

        centred = real - self._mean
        shifts = unit(random.standard_normal((cameras + 1, len(real)), np.float32) @ centred)
        self._night = random.random(cameras) < _NIGHT_SHARE
        self._shifts = _CAMERA_SHIFT * shifts[1:] + _NIGHT_SHIFT * shifts[0] * self._night[:, None]
        self._shifts *= np.linalg.norm(centred, axis=1).mean()
        self._traffic = (traffic := random.lognormal(size=cameras)) / traffic.sum()

    def sightings(self, count: int) -> Iterator[Batch]:
        """In order of time, and the same on every call."""
        for start in range(0, count, _BATCH):
            size, random = min(_BATCH, count - start), np.random.default_rng([self._seed, 1, start])
            people = self._new_people(random, _BATCH // _SIGHTINGS_EACH)
            frequency = random.exponential(size=len(people))
            seen = people[random.choice(len(people), size, p=frequency / frequency.sum())]
            vectors, cameras = self._seen(random, seen, self._of_sightings)
            times = START_NS + (start + np.arange(size)) * (SPAN_NS // count)
            yield Batch(vectors, cameras, self._night[cameras], times, random.integers(2**62, size=size))

    def queries(self, count: int) -> Vectors:
        """Single crops. Every other one is of someone from the first sightings, and the rest of nobody."""
        present = self._new_people(np.random.default_rng([self._seed, 1, 0]), _BATCH // _SIGHTINGS_EACH)
        random = np.random.default_rng([self._seed, 2])
        people = self._new_people(random, count)
        people[::2] = present[:count:2]
        return self._seen(random, people, self._of_crops)[0]

    def _new_people(self, random: np.random.Generator, count: int) -> Vectors:
        drawn = random.standard_normal((count, len(self._spread)), np.float32) @ self._spread
        real = random.choice(self._people, count)
        return np.asarray(_RESEMBLANCE * real + (1 - _RESEMBLANCE**2) ** 0.5 * drawn)

    def _seen(
        self, random: np.random.Generator, people: Vectors, differences: Vectors
    ) -> tuple[Vectors, NDArray[np.int64]]:
        """Two differences are mixed, so that none is repeated."""
        cameras = random.choice(len(self._traffic), len(people), p=self._traffic)
        mixed = random.choice(differences, len(people)) - random.choice(differences, len(people))
        return unit(people + 0.5**0.5 * mixed + (self._mean + self._shifts)[cameras]), cameras
