"""Turns cosines into scores that mean the same in every camera, and says which score is a match.

A cosine alone does not: on a camera that is new to the embedder, or at night, everyone looks more alike.
Most of what a camera saw are strangers to any query, so their cosines show what is ordinary there. A score
says how far a sighting stands out from them: tanh(standard deviations / 10).

Cosines are taken through Fisher's transform, arctanh, which leaves them room to stand out near 1.
"""

import math
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from resight.pictures import resize

Floats = NDArray[np.float32]

LUMA = (0.299, 0.587, 0.114)
COHORT = 1024  # the most sightings of one camera that show what is ordinary there
FALSE_MATCH_RATE = 0.05  # of searches for someone who is absent
REFERENCE_SIZE = 1000  # the number of sightings that a manifest's threshold is for
USUAL_THRESHOLD = 0.6  # without labelled data; scores count deviations, so embedders differ little in it

_DEVIATIONS_IN_SCORE = 10
_GROWTH = 0.8  # deviations by which the nearest stranger gains, when a gallery grows e times
_SMALLEST_SIZE = 50  # fewer sightings say too little of their camera to earn a lower threshold
_WIDER_ON_SAMPLES = 1.4  # OSNet's deviation on the package's samples, over that on Market-1501
_ROUNDS = 3
_AVERAGED = 1.15  # how much wider strangers spread for a query of several views, which has less noise
_GREY_SPREAD = 1.5  # levels of 255

# The rest are in the bundle's deviations, from its mean.
_NEW_CAMERA = 2  # where strangers are assumed to lie until a camera shows otherwise
_HIGHEST_MEAN = 6  # beyond it, the camera mostly saw the one who is searched for
_DOUBTFUL = 3.5  # how far above its camera's mean a sighting is as likely a match as a stranger
_WEIGHT_OF_MEAN, _WEIGHT_OF_DEVIATION = 3, 100  # what those assumptions are worth, in sightings


class Ordinary(NamedTuple):
    """Where a query's transformed cosines with one camera's strangers lie. The last axes have length 1."""

    mean: Floats
    deviation: Floats

    def scores(self, cosines: Floats) -> Floats:
        return score_of((fisher(cosines) - self.mean) / self.deviation)


class Strangers(msgspec.Struct, frozen=True):
    """An embedder's transformed cosines between different identities, on its development data."""

    mean: float
    deviation: Annotated[float, msgspec.Meta(gt=0)]
    grey_mean: float

    @classmethod
    def measure(cls, colour: Floats, grey: Floats, identities: ArrayLike) -> Strangers:
        """From the unit vectors of some crops, and of the same without their colour."""
        others = np.asarray(identities)[:, None] != identities
        in_colour, in_grey = (fisher((vectors @ vectors.T)[others]) for vectors in (colour, grey))
        values = in_colour.mean(), in_colour.std(), in_grey.mean()
        mean, deviation, grey_mean = (round(float(value), 4) for value in values)
        return cls(mean, max(deviation, 0.01), grey_mean)

    def for_averaged_query(self) -> Strangers:
        return Strangers(self.mean, _AVERAGED * self.deviation, self.grey_mean)

    def before_a_new_camera(self) -> Strangers:
        """Takes what was measured within one unfamiliar camera back to what development data would show."""
        shift = _NEW_CAMERA * (deviation := round(self.deviation / _WIDER_ON_SAMPLES, 4))
        return Strangers(round(self.mean - shift, 4), deviation, round(self.grey_mean - shift, 4))

    def scores(self, cosines: Floats, cohort: Floats, *, grey: bool) -> Floats:
        """Both hold a query's cosines with one camera's sightings, along their last axis."""
        return self.ordinary(cohort, grey=grey).scores(cosines)

    def ordinary(self, cohort: Floats, *, grey: ArrayLike, counts: ArrayLike = 1) -> Ordinary:
        """`counts` says how many sightings each of the cohort's cosines stands for."""
        base, unit = np.where(grey, self.grey_mean, self.mean).astype(np.float32), self.deviation
        halves = np.asarray(counts, np.float32) / 2
        values, assumed = fisher(cohort), base + _NEW_CAMERA * unit
        mean = np.full((*cohort.shape[:-1], 1), assumed)
        for _ in range(_ROUNDS):  # climbs to the strangers, and stops short of a second peak of true matches
            weights = halves * (1 - np.tanh((values - mean) / unit - _DOUBTFUL))
            count, total = weights.sum(-1, keepdims=True), (weights * values).sum(-1, keepdims=True)
            mean = (total + _WEIGHT_OF_MEAN * assumed) / (count + _WEIGHT_OF_MEAN)
            mean = np.minimum(mean, base + _HIGHEST_MEAN * unit)
        squares = (weights * (values - total / np.maximum(count, 1e-9)) ** 2).sum(-1, keepdims=True)
        freedom = np.maximum(count - 1, 0) + _WEIGHT_OF_DEVIATION
        return Ordinary(mean, np.sqrt((squares + _WEIGHT_OF_DEVIATION * unit**2) / freedom))


def score_of(deviations: Floats) -> Floats:
    return np.asarray(np.tanh(deviations / _DEVIATIONS_IN_SCORE), np.float32)


def moved_threshold(threshold: float, *, size: int, from_size: int = REFERENCE_SIZE) -> float:
    """The threshold that is as safe among `size` sightings as this one is among `from_size`."""
    growth = math.log(max(size, _SMALLEST_SIZE) / max(from_size, _SMALLEST_SIZE))
    return math.tanh(float(fisher(np.array(threshold))) + _GROWTH * growth / _DEVIATIONS_IN_SCORE)


def is_grey(crop: NDArray[np.uint8]) -> bool:
    """As infrared footage is, whatever its tint. Grey clothes seldom are: skin and background have colour."""
    pixels = resize(crop, height=24, width=12).reshape(-1, 3)  # which evens out the noise of compression
    # Pixels of one tint lie along a line; this is their spread across it.
    return bool(np.linalg.eigvalsh(np.cov(pixels.T))[1] < _GREY_SPREAD**2)


def without_colour(crop: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.repeat((crop @ LUMA).round().astype(np.uint8)[..., None], 3, 2)


def fisher(cosines: Floats) -> Floats:
    clipped = np.clip(np.asarray(cosines, np.float32), -0.999, 0.999)
    return np.asarray(np.log((1 + clipped) / (1 - clipped)) / 2)  # NumPy's arctanh is several times slower
