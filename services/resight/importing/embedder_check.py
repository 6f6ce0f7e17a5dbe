"""Whether an imported embedder tells the samples apart, and whether another scale would suit it better."""

import logging
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from resight.errors import InputError
from resight.importing.candidate import Candidate
from resight.importing.options import Encoding, Scale
from resight.pictures import Picture, resize
from resight.samples import sample_subjects
from resight.vocabulary import Kind

_MIN_ORDERED = 0.8  # chance gives 0.5
_MIN_GAP = 0.01
_CLEARLY_WIDER = 1.4  # how many times wider another scale's gap must be

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Separation:
    ordered: float  # how often a true pair outscores a pair of strangers
    gap: float  # between the mean cosines of the two

    @property
    def passes(self) -> bool:
        return self.ordered >= _MIN_ORDERED and self.gap >= _MIN_GAP

    def beats(self, other: _Separation) -> bool:
        wider = self.ordered >= other.ordered and self.gap > _CLEARLY_WIDER * other.gap
        return self.passes and (wider or not other.passes)


def check_embedder(candidate: Candidate, kind: Kind) -> None:
    subjects = sample_subjects(kind)
    crops = [view for subject in subjects for view in _views(subject.crop)]
    identities = np.repeat([subject.identity for subject in subjects], len(crops) // len(subjects))
    given = candidate.encoding
    # The other order of channels is not tried: it moves the gap little, and either way.
    results = {
        each: _separation(Candidate(candidate.source, candidate.reading, each), crops, identities)
        for each in (Encoding(given.channels, scale) for scale in get_args(Scale))
    }
    own = results[given]
    finding = f"sets the samples' true pairs {own.gap:.2f} above strangers, and {own.ordered:.0%} in order"
    if better := [each for each, result in results.items() if result.beats(own)]:
        best = max(better, key=lambda each: results[each].gap)
        raise InputError(
            f"With {given}, the model {finding}. With {best} it reaches {results[best].gap:.2f} and "
            f"{results[best].ordered:.0%}: use that, or --no-check."
        )
    if not own.passes:
        raise InputError(
            f"The model only {finding}, and no other --scale helps; check --layout, --channels and --kind, "
            "or use --no-check if it is made for other scenes."
        )
    log.info("It %s. The samples cannot confirm an embedder's --channels.", finding)


def _views(crop: Picture) -> list[Picture]:
    """As it is, and as two other cameras might see it: mirrored, small and dim; cut short, in warm light."""
    height, width = crop.shape[:2]
    dim = 0.7 * resize(np.flip(crop, 1), height=height // 4, width=width // 4)
    warm = crop[height // 12 :, width // 8 :] * np.array([1.15, 1, 0.85]) + 10
    return [crop, *(np.clip(view, 0, 255).astype(np.uint8) for view in (dim, warm))]


def _separation(candidate: Candidate, crops: list[Picture], identities: NDArray[np.str_]) -> _Separation:
    vectors = candidate.embed(crops)
    first, second = np.triu_indices(len(crops), 1)
    cosines, same = (vectors @ vectors.T)[first, second], identities[first] == identities[second]
    true, strangers = cosines[same], cosines[~same]
    return _Separation(float((true[:, None] > strangers).mean()), float(true.mean() - strangers.mean()))
