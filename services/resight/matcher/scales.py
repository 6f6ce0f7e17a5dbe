"""Puts one query's cosines with the sightings of an index on the scale of each one's camera."""

import sqlite3
from statistics import NormalDist

import numpy as np

from resight.likeness import Floats, Strangers, fisher
from resight.matcher.cohorts import SUMMARY_AXES, Cohorts, Numbers

_QUANTILES = np.array([NormalDist().inv_cdf((n + 0.5) / 16) for n in range(16)])
_QUANTILES /= _QUANTILES.std()
_IRREGULAR = 1.3  # times the usual spread; the camera may have seen the one who is searched for very often
_DOUBT_SHARE, _DOUBT_DEVIATIONS = 0.02, 0.08  # by so much, an estimated scale may understate a sighting


class Scales:
    """What is ordinary for one query in each camera: estimated for all, and measured where it matters."""

    def __init__(
        self, database: sqlite3.Connection, cohorts: Cohorts, query: Floats, strangers: Strangers | None
    ) -> None:
        self._database, self._cohorts, self._query, self._strangers = database, cohorts, query, strangers
        count = len(cohorts.cameras)
        self.mean, self.deviation = np.zeros(count, np.float32), np.ones(count, np.float32)
        self.measured = np.full(count, strangers is None)
        self.irregular = np.zeros(count, bool)  # no estimate can be trusted there
        if strangers:
            self._estimate(strangers)

    def _estimate(self, strangers: Strangers) -> None:
        """As if each cohort's cosines were normal. A few true matches widen them, so the width is capped."""
        summaries = self._cohorts.summaries
        # Unlike `@`, vecdot wakes no other thread, which on a busy machine takes longer than the work.
        leading = np.vecdot(self._cohorts.codebook.axes[:SUMMARY_AXES], self._query)
        spreads = np.sqrt(np.maximum(np.vecdot(np.matvec(summaries["covariance"], leading), leading), 0))
        sizes = summaries["count"]
        usual = min(
            np.quantile(spreads, 0.5, weights=sizes, method="inverted_cdf"), _IRREGULAR * strangers.deviation
        )
        self.irregular = spreads > _IRREGULAR * usual
        self._centres = np.vecdot(summaries["mean"], self._query)
        cosines = self._centres[:, None] + np.minimum(spreads, usual)[:, None] * _QUANTILES
        mean, deviation = strangers.ordinary(
            cosines, grey=self._cohorts.grey[:, None], counts=sizes[:, None] / len(_QUANTILES)
        )
        self.mean, self.deviation = mean[:, 0], deviation[:, 0]

    def measure(self, numbers: Numbers) -> None:
        if self._strangers is None or not len(numbers):
            return
        sizes = self._cohorts.summaries["count"][numbers].astype(int)
        products = np.zeros((len(numbers), sizes.max()), np.float32)
        each = self._cohorts.products(self._database, numbers, self._query)
        for row, own in zip(products, each, strict=True):
            row[: len(own)] = own
        mean, deviation = self._strangers.ordinary(
            products + self._centres[numbers, None],
            grey=self._cohorts.grey[numbers, None],
            counts=np.arange(sizes.max()) < sizes[:, None],
        )
        self.mean[numbers], self.deviation[numbers], self.measured[numbers] = (
            mean[:, 0],
            deviation[:, 0],
            True,
        )

    def standing(self, cosines: Floats, numbers: Numbers) -> Floats:
        """In deviations. Where the scale is only estimated, it errs upwards."""
        distance = (fisher(cosines) - self.mean[numbers]) / self.deviation[numbers]
        generous = np.maximum(distance, 0) * (1 + _DOUBT_SHARE) + _DOUBT_DEVIATIONS
        return np.where(self.measured[numbers], distance, generous)

    def cosines_at(self, standing: float) -> Floats:
        """In each camera."""
        return np.asarray(np.tanh(self.mean + standing * self.deviation), np.float32)
