"""How often a search returns someone who is absent, and the threshold that keeps that rare."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from resight.errors import InputError
from resight.inference.embedding import Vectors
from resight.likeness import (
    COHORT,
    FALSE_MATCH_RATE,
    REFERENCE_SIZE,
    USUAL_THRESHOLD,
    Strangers,
    moved_threshold,
    without_colour,
)
from trainer.datasets.labelled import Crop
from trainer.evaluation.embedding import Embed, embed_crops

_AIMED_AT = 0.6 * FALSE_MATCH_RATE  # a development part is small, so its own rate is kept lower
_ENOUGH = 300  # crops; among fewer, there may by chance be no two strangers who look alike
_USUAL_DEVIATION = 0.11  # the shipped embedder's on people; a few identities can show half of it
_FEWEST_IN_CAMERA = 5


def camera_scores(
    cosines: Vectors, cameras: ArrayLike, strangers: Strangers, *, grey: bool = False
) -> Vectors:
    """One query's scores, as a gallery of these crops would give them."""
    scores, numbers = np.empty_like(cosines), np.asarray(cameras)
    for camera in np.unique(numbers):
        own = cosines[numbers == camera]
        scores[numbers == camera] = strangers.scores(own, own[:: 1 + (len(own) - 1) // COHORT], grey=grey)
    return scores


def calibrate(embed: Embed, crops: Sequence[Crop]) -> tuple[Strangers, float]:
    """Each crop is searched for among the other identities, in colour and in grey. The stricter decides."""
    order = np.random.default_rng(0).permutation(len(crops))[:REFERENCE_SIZE]
    crops = [crops[place] for place in order]
    identities = np.array([crop.identity for crop in crops])
    if len(set(identities)) < 2:
        raise InputError("A match threshold needs a development part with two identities or more.")
    sizes = Counter(crop.camera for crop in crops)  # loose pictures each count as a camera; pool those
    cameras = np.array([crop.camera if sizes[crop.camera] >= _FEWEST_IN_CAMERA else -1 for crop in crops])
    colour = embed_crops(embed, crops)
    grey = embed_crops(lambda some: embed([*map(without_colour, some)]), crops)
    strangers = Strangers.measure(colour, grey, identities)
    if len(crops) < _ENOUGH:
        strangers = Strangers(
            max(strangers.mean, 0), max(strangers.deviation, _USUAL_DEVIATION), max(strangers.grey_mean, 0)
        )
    thresholds = []
    for vectors in (colour, grey):
        nearest = [
            camera_scores(row[others], cameras[others], strangers, grey=vectors is grey).max()
            for row, others in zip(vectors @ vectors.T, identities[:, None] != identities, strict=True)
        ]
        thresholds.append(float(np.quantile(nearest, 1 - _AIMED_AT)))
    # Crops of one person in one camera are all but the same stranger, and a gallery would hold them once.
    sightings = len(set(zip(identities, cameras, strict=True)))
    threshold = moved_threshold(max(thresholds), size=REFERENCE_SIZE, from_size=sightings)
    return strangers, round(threshold if len(crops) >= _ENOUGH else max(threshold, USUAL_THRESHOLD), 3)
