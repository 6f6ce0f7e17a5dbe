"""An imported embedder's match threshold, for want of a data set."""

from collections.abc import Callable, Sequence

import numpy as np

from resight.inference.embedding import Vectors
from resight.pictures import Picture
from resight.samples import sample_subjects
from resight.vocabulary import Kind

_MARGIN = 0.1  # of the way from the likest strangers to a perfect match


def match_thresholds(embed: Callable[[Sequence[Picture]], Vectors], kind: Kind) -> dict[Kind, float]:
    """Above every pair of strangers in the samples, who share a camera and so look unusually alike."""
    subjects = sample_subjects(kind)
    vectors = embed([subject.crop for subject in subjects])
    identities = np.array([subject.identity for subject in subjects])
    likest = float((vectors @ vectors.T)[identities[:, None] != identities].max())
    return {kind: round(likest + _MARGIN * (1 - likest), 3)}
