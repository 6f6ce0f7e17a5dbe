"""Searches an index: codes give a shortlist, of which as few vectors are read as can settle the best.

A candidate's standing starts as a generous estimate. It is made exact, by reading its vector and then by
measuring its camera's cohort, only while it could still be among the best.
"""

import json
import math
import sqlite3
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.likeness import Floats, score_of
from resight.matcher.coding import stacked
from resight.matcher.cohorts import Numbers
from resight.matcher.index import Index
from resight.matcher.passing import Passing
from resight.matcher.ranking import Hit, Probe
from resight.matcher.scales import Scales
from resight.matcher.segment import Selection

_SHORTLIST_FOR_A_MATCH = 64  # besides twice the root of the number searched
_READ_AT_ONCE = 64
_CACHED_PAGES = 100  # few are read twice, and reusing memory is quicker than getting more
_SAFETY = 3.5  # deviations of the codes' error, as seen in this search, by which an estimate may fall short
_TELLING = 8  # errors; fewer say too little of their camera


class Shortlist:
    def __init__(
        self, database: sqlite3.Connection, index: Index, probe: Probe, passing: Passing, top: int
    ) -> None:
        self._database, self._probe, self._top, cohorts = database, probe, top, index.cohorts
        database.execute(f"PRAGMA cache_size = {_CACHED_PAGES}")
        wanted = np.array([not passing.cameras or name in passing.cameras for name in cohorts.cameras])
        selections = [Selection(each, wanted, passing.times_ns) for each in index.segments]
        self._selections = [each for each in selections if each.size]
        self.searched = sum(each.size for each in selections)
        self._scales = Scales(database, cohorts, probe.vector, probe.strangers)
        self._scales.measure(np.flatnonzero(wanted & self._scales.irregular))
        self._projected = cohorts.codebook.project(probe.vector)
        self._uncoded = np.vecdot(cohorts.summaries["uncoded"], probe.vector)
        self._slack = np.zeros(len(wanted), np.float32)  # by how much a cosine may exceed its estimate

    def best(self) -> list[Hit]:
        if not (self.searched and self._top):
            return []
        count = 2 * math.isqrt(self.searched) + _SHORTLIST_FOR_A_MATCH * self._top
        cutoff = math.sqrt(2 * math.log1p(self.searched / self._top))  # a guess: where normal values reach
        while True:
            bars = self._scales.cosines_at(cutoff if self._probe.strangers else 0)
            found = [each.best(self._projected, self._uncoded - bars, count) for each in self._selections]
            keys, cohorts, margins = map(np.concatenate, zip(*found, strict=True))
            cosines, cutoff = self._settle(keys, cohorts, margins + bars[cohorts])
            if all(
                self._scales.standing((bars + self._slack)[each.cohorts] + own.values[-1], each.cohorts).max()
                < cutoff
                for each, own in zip(self._selections, found, strict=True)
                if each.size > count
            ):
                break
            count *= 8  # someone who was left out could have been among the best
        standings = self._scales.standing(cosines, cohorts)
        kept = standings >= cutoff
        scores = score_of(standings[kept]) if self._probe.strangers else cosines[kept]
        ids = self._by_key("SELECT key, id FROM sightings WHERE key", keys[kept])
        return [
            Hit(-score, ids[key], key, cosine)
            for score, key, cosine in zip(
                scores.tolist(), keys[kept].tolist(), cosines[kept].tolist(), strict=True
            )
        ]

    def _settle(self, keys: NDArray[np.int64], cohorts: Numbers, estimates: Floats) -> tuple[Floats, float]:
        """The cosines, NaN where they were not needed, and the standing that the best reach."""
        cosines = np.full(len(keys), np.nan, np.float32)
        read, cutoff = np.zeros(len(keys), bool), -math.inf
        while True:
            standings = self._scales.standing(estimates + self._slack[cohorts], cohorts)
            if not len(due := np.flatnonzero((standings >= cutoff) & ~read)):
                return cosines, cutoff
            due = due[np.argsort(-standings[due])[: max(_READ_AT_ONCE, self._top, 3 * read.sum())]]
            cosines[due], read[due] = self._cosines(keys[due]), True
            self._set_slack((cosines - estimates)[read], cohorts[read])
            cutoff = self._cutoff(cosines[read], cohorts[read])

    def _cutoff(self, cosines: Floats, cohorts: Numbers) -> float:
        """The standing that the best of these reach, once their cameras have been measured."""
        while True:
            standings = self._scales.standing(cosines, cohorts)
            cutoff = float(np.sort(standings)[-self._top :][0])
            if not len(doubtful := cohorts[(standings >= cutoff) & ~self._scales.measured[cohorts]]):
                return cutoff
            self._scales.measure(np.unique(doubtful))

    def _set_slack(self, errors: Floats, cohorts: Numbers) -> None:
        """A camera that is unlike those which the codebook was trained on has wider errors of its own."""
        counts, sums, squares = (np.bincount(cohorts, errors**n, len(self._slack)) for n in range(3))
        means = sums / counts.clip(1)
        own = means + _SAFETY * np.sqrt(np.maximum(squares / counts.clip(1) - means**2, 0))
        pooled = max(float(errors.mean()), 0) + _SAFETY * errors.std()
        self._slack[:] = np.maximum(own * (counts >= _TELLING), pooled)

    def _cosines(self, keys: NDArray[np.int64]) -> Floats:
        select = "SELECT sighting, vector FROM vectors WHERE space = ? AND sighting"
        vectors = self._by_key(select, keys, self._probe.space)
        return np.asarray(np.vecdot(stacked([vectors[key] for key in keys.tolist()]), self._probe.vector))

    def _by_key(self, select: str, keys: NDArray[np.int64], *values: str) -> dict[int, Any]:
        listed = json.dumps(keys.tolist())
        return dict(
            self._database.execute(f"{select} IN (SELECT value FROM json_each(?))", (*values, listed))
        )
