"""Whether an imported detector finds the samples' people, and whether other settings would suit it better."""

import logging
from collections.abc import Mapping
from typing import get_args

import numpy as np

from resight.boxes import Floats, overlaps, sizes
from resight.errors import InputError
from resight.importing.candidate import Candidate
from resight.importing.layouts import Reading
from resight.importing.options import Encoding, Layout, Scale
from resight.samples.mosaics import Mosaic, sample_mosaics
from resight.vocabulary import Kind

_MIN_OVERLAP = 0.5
_SEEN = 0.25  # the score at which a subject counts as found
_MIN_FOUND = 0.5
# Other settings are clearly better if they raise this share of the subjects' scores, and the mean by this.
_CLEAR_SHARE, _CLEAR_GAIN = 2 / 3, 0.02

log = logging.getLogger(__name__)


def check_detector(candidate: Candidate, kind: Kind, others: Mapping[Layout, Reading]) -> None:
    """`kind` is the model's first. `others` are the layouts that the model's outputs would also fit."""
    mosaics = sample_mosaics(kind)
    scores = _scores(candidate, mosaics)
    finding = f"finds {(scores >= _SEEN).sum()} of the {len(scores)} {_plural(kind)} in the sample frames"
    given, source = candidate.encoding, candidate.source
    rivals = {str(each): (candidate.reading, each) for each in (given.swapped(), *_rescaled(given))}
    if not _passes(scores):
        rivals |= {str(each): (candidate.reading, each) for each in _rescaled(given.swapped())}
        rivals |= {f"--layout {name} {each.encoding}": (each, each.encoding) for name, each in others.items()}
    results = {flags: _scores(Candidate(source, *rival), mosaics) for flags, rival in rivals.items()}
    better = {flags: each for flags, each in results.items() if _passes(each) and _beats(each, scores)}
    if better:
        flags = max(better, key=lambda each: better[each].mean())
        raise InputError(
            f"With {given}, the model {finding}, at a mean score of {scores.mean():.2f}. With {flags} it "
            f"reaches {better[flags].mean():.2f}: use that, or --no-check if you are sure."
        )
    if _passes(scores):
        log.info("It %s, at a mean score of %.2f.", finding, scores.mean())
    elif kind == "vehicle":
        log.warning("The settings are unconfirmed: it %s, which many sound models miss from above.", finding)
    else:
        raise InputError(
            f"The model {finding}, and no other --channels or --scale helps; check --layout and --classes, "
            "or use --no-check if it is made for other scenes."
        )


def _scores(candidate: Candidate, mosaics: list[Mosaic]) -> Floats:
    """The score that the model's first kind gets on each subject."""
    batch, windows = candidate.fit([mosaic.picture for mosaic in mosaics])
    outputs = candidate.reference.run(batch)
    best = []
    for mosaic, window, scores, boxes in zip(
        mosaics, windows, outputs["scores"], outputs["boxes"], strict=True
    ):
        truth = np.tile(window[:2], 2) + mosaic.boxes * np.tile(sizes(window), 2)
        with np.errstate(all="ignore"):  # wrong settings can give infinite boxes
            near = overlaps(truth, boxes) >= _MIN_OVERLAP
        best.append(np.where(near, np.nan_to_num(scores[:, 0]), 0).max(1, initial=0))
    return np.concatenate(best)


def _rescaled(encoding: Encoding) -> list[Encoding]:
    return [Encoding(encoding.channels, scale) for scale in get_args(Scale) if scale != encoding.scale]


def _passes(scores: Floats) -> bool:
    return bool((scores >= _SEEN).mean() >= _MIN_FOUND)


def _beats(rival: Floats, given: Floats) -> bool:
    wins = (rival > given)[np.maximum(rival, given) >= _SEEN].mean()
    return bool(wins >= _CLEAR_SHARE and rival.mean() - given.mean() >= _CLEAR_GAIN)


def _plural(kind: Kind) -> str:
    return "people" if kind == "person" else "vehicles"
