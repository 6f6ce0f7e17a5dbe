"""Chooses, among one query's matches, the journey that has the most evidence for it.

Likely matches anchor it. Few sightings lie within a usual travel time of an anchor, so one of those needs no
more likeness than a search among few does. Such stops do not vouch for each other: a look-alike travels too.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.likeness import fisher

REACH_SECONDS = 600  # an anchor vouches for nothing further away, unless the travel time is longer

_UNKNOWN_SECONDS = 60  # the usual time between cameras that have no travel time
_NEAR_SECONDS = 30  # a wait within which `near_threshold` holds as it is
_COST_OF_WAITING = (
    0.12  # in transformed score, each time that a wait grows e times and lets in more strangers
)
_DOUBT = 0.5  # how much of an anchor's shortfall from the best is asked of those whom it vouches for
_HANDOVER_SECONDS = 2  # by so much, two tracks of one person may overlap in one camera

Spans = Mapping[frozenset[str], tuple[float, float]]  # the least and the usual seconds between two cameras
Flags = NDArray[np.bool_]
Values = NDArray[np.float64]


class Candidate(NamedTuple):
    camera: str
    first_seconds: float
    last_seconds: float
    score: float
    anchor: bool
    confirmed: bool = False


def plan_route(candidates: Sequence[Candidate], spans: Spans, *, near_threshold: float) -> list[int]:
    """The places of the stops, in time order. `near_threshold` is that of a search among few sightings."""
    worthy = [n for n, each in enumerate(candidates) if each.anchor or each.score > near_threshold]
    order = sorted(worthy, key=lambda n: (candidates[n].first_seconds, candidates[n].last_seconds))
    if not order:
        return []
    own = [candidates[n] for n in order]
    anchors, confirmed = np.array([(each.anchor, each.confirmed) for each in own]).T
    margins = (fisher(np.array([each.score for each in own])) - fisher(np.array(near_threshold))).astype(
        float
    )
    possible, costs = _transitions(own, spans)
    possible |= np.outer(confirmed, confirmed)  # a person has vouched for both, so a clock is wrong
    # Each rank of evidence is settled before the next, which cannot displace it however many agree.
    stops = np.flatnonzero(confirmed).tolist()
    stops += _best_chain(np.where(anchors, np.maximum(margins, 1e-6), 0), possible, settled=stops)
    strongest = margins[anchors & ~confirmed].max(initial=0)
    doubts = _DOUBT * np.maximum(strongest - margins[stops], 0)  # a weaker anchor may be a look-alike
    gains = margins - (costs[stops] + doubts[:, None]).min(0, initial=np.inf)
    stops += _best_chain(gains, possible, settled=stops)
    return [order[n] for n in sorted(stops)]


def _transitions(own: Sequence[Candidate], spans: Spans) -> tuple[Flags, Values]:
    """For each two: whether one subject can be both, and what it costs one to vouch for the other."""
    names, numbers = np.unique([each.camera for each in own], return_inverse=True)
    table = np.array([[spans.get(frozenset((a, b)), (0, _UNKNOWN_SECONDS)) for b in names] for a in names])
    least, usual = np.moveaxis(table[np.ix_(numbers, numbers)].astype(float), 2, 0)
    first, last = np.array([(each.first_seconds, each.last_seconds) for each in own]).T
    gaps = np.maximum.outer(first, first) - np.minimum.outer(last, last)
    possible = np.where(
        numbers == numbers[:, None], gaps >= -_HANDOVER_SECONDS, (least == 0) | (gaps >= least)
    )
    waits = np.maximum(np.maximum(gaps, usual) - least, _NEAR_SECONDS)
    costs = _COST_OF_WAITING * np.log(waits / _NEAR_SECONDS)
    return possible, np.where(gaps <= np.maximum(usual, REACH_SECONDS), costs, np.inf)


def _best_chain(gains: Values, possible: Flags, *, settled: list[int]) -> list[int]:
    """The heaviest path among those that gain something and that fit the settled stops."""
    fitting = (gains > 0) & possible[settled].all(0)
    fitting[settled] = False
    free = np.flatnonzero(fitting)
    while True:
        totals, origins = np.zeros(len(free) + 1), np.zeros(len(free) + 1, int)  # the first is the empty path
        for column, n in enumerate(free, 1):
            earlier = np.where(np.append(True, possible[n, free[: column - 1]]), totals[:column], -np.inf)
            origins[column], totals[column] = earlier.argmax(), earlier.max() + gains[n]
        chain, column = [], int(totals.argmax())
        while column:
            chain.append(int(free[column - 1]))
            column = origins[column]
        # A path checks only neighbours, and a camera that overlaps two distant ones can stand between them.
        clashes = np.argwhere(np.triu(~possible[np.ix_(chain, chain)], 1))
        if not len(clashes):
            return chain
        free = free[free != min((chain[n] for n in clashes[0]), key=gains.__getitem__)]
