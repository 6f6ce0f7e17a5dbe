"""The standard re-identification protocol: CMC and mAP for single queries."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from resight.errors import InputError
from resight.inference.embedding import Vectors
from trainer.datasets.labelled import Crop, Retrieval

Places = NDArray[np.intp]
Rows = Iterable[Vectors]  # each query's similarity to each crop of the gallery

QUERIES_AT_ONCE = 512


@dataclass(frozen=True)
class Outcome:
    """How one query fared."""

    query: Crop
    first_rank: float  # of a match, from 1; infinite if a detector missed them all
    average_precision: float


@dataclass(frozen=True)
class Scores:
    """Figures are percentages."""

    outcomes: list[Outcome]
    skipped: int  # queries with no match that counts

    def __post_init__(self) -> None:
        if not self.outcomes:
            raise InputError(
                "No query has a match from another camera or time, so this set cannot be scored."
            )

    def rank(self, rank: int) -> float:
        return 100 * float(np.mean([outcome.first_rank <= rank for outcome in self.outcomes]))

    @property
    def mean_ap(self) -> float:
        return 100 * float(np.mean([outcome.average_precision for outcome in self.outcomes]))

    def __str__(self) -> str:
        skipped = f", {self.skipped} without a match skipped" if self.skipped else ""
        return (
            f"rank-1 {self.rank(1):.1f}, rank-5 {self.rank(5):.1f}, mAP {self.mean_ap:.1f} "
            f"({len(self.outcomes)} queries{skipped})"
        )


def cosines(queries: Vectors, gallery: Vectors) -> Iterator[Vectors]:
    for start in range(0, len(queries), QUERIES_AT_ONCE):
        yield from queries[start : start + QUERIES_AT_ONCE] @ gallery.T


def score(
    queries: Vectors,
    gallery: Vectors,
    retrieval: Retrieval,
    compare: Callable[[Vectors, Vectors], Rows] = cosines,
) -> Scores:
    if not retrieval.draws:
        return score_rows(compare(queries, gallery), retrieval)
    draws = []
    for seed in range(retrieval.draws):
        random = np.random.default_rng(seed)
        stored = [int(random.choice(places)) for places in _by_identity(retrieval.gallery).values()]
        asked = np.delete(np.arange(len(queries)), stored)
        drawn = Retrieval([retrieval.queries[n] for n in asked], [retrieval.gallery[n] for n in stored])
        draws.append(score_rows(compare(queries[asked], gallery[stored]), drawn))
    return Scores([outcome for draw in draws for outcome in draw.outcomes], sum(d.skipped for d in draws))


def score_rows(rows: Rows, retrieval: Retrieval) -> Scores:
    by_identity, outcomes = _by_identity(retrieval.gallery), []
    for query, row in zip(retrieval.queries, rows, strict=True):
        same = np.array(by_identity.get(query.identity, ()), np.intp)
        ignored = np.array([is_ignored(query, retrieval.gallery[n], retrieval) for n in same.tolist()], bool)
        if not ignored.all():
            outcomes.append(outcome_of(query, _ranks(row, same[~ignored], same[ignored])))
    return Scores(outcomes, len(retrieval.queries) - len(outcomes))


def is_ignored(query: Crop, crop: Crop, retrieval: Retrieval) -> bool:
    same = crop.camera == query.camera and crop.identity == query.identity
    return same and abs(crop.seconds - query.seconds) < retrieval.gap_seconds


def outcome_of(query: Crop, ranks: Places, *, missed: int = 0) -> Outcome:
    """`ranks` are those of the matches, ascending; `missed` more were never among the answers."""
    precision = (np.arange(1, len(ranks) + 1) / ranks).sum() / (len(ranks) + missed)
    return Outcome(query, float(ranks[0]) if len(ranks) else np.inf, float(precision))


def _by_identity(crops: list[Crop]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, crop in enumerate(crops):
        places[crop.identity].append(place)
    return places


def _ranks(row: Vectors, matches: Places, ignored: Places) -> Places:
    """The matches' ranks from 1, ascending, with ties in gallery order."""
    own = row[matches]
    if np.isnan(own).any():
        raise InputError("The model gives NaN for some crops, so it cannot be scored.")
    # What is less similar than the worst match cannot change a rank, and is most of the gallery.
    contending = row >= own.min()
    contending[ignored] = False
    # Sorting values is several times faster than sorting places, which only ties need.
    values = np.sort(row[contending])
    below, up_to = values.searchsorted(own, "left"), values.searchsorted(own, "right")
    ranks = len(values) - up_to + 1
    for tied in np.flatnonzero(up_to - below > 1):
        earlier = slice(matches[tied])
        ranks[tied] += np.count_nonzero((row[earlier] == own[tied]) & contending[earlier])
    return np.sort(ranks)
