"""A camera's cohort in two compact forms: a summary that estimates its scale, and its members in bytes."""

import sqlite3
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from resight.likeness import Floats, Strangers, fisher
from resight.matcher.codebook import Codebook

Numbers = NDArray[np.intp]

_SUMMARY_AXES = 64
_MEMBERS_KEPT = 1024  # cohorts; 0.8 GB at 768 values
_QUANTILES = np.array([NormalDist().inv_cdf((n + 0.5) / 16) for n in range(16)])
_QUANTILES /= _QUANTILES.std()
_IRREGULAR = 1.3  # times the usual spread; the camera may have seen the one who is searched for very often
_DOUBT_SHARE, _DOUBT_DEVIATIONS = 0.02, 0.08  # by so much, an estimated scale may understate a sighting


def _summary_type(values: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("count", "<f4"),
            ("mean", "<f4", values),
            ("uncoded", "<f4", values),  # the part of the mean that codes miss
            ("covariance", "<f4", (_SUMMARY_AXES, _SUMMARY_AXES)),
        ]
    )


def _member_type(values: int) -> np.dtype[np.void]:
    """Its difference from the mean, in steps."""
    return np.dtype([("step", "<f4"), ("steps", "i1", values)])


def condense(vectors: Floats, codebook: Codebook) -> tuple[bytes, bytes]:
    """A cohort's summary, and its members."""
    summary = np.zeros((), _summary_type(len(codebook.centre)))
    if not len(vectors):
        return summary.tobytes(), b""
    mean = vectors.mean(0)
    centred = vectors - mean
    leading = centred @ codebook.axes[:_SUMMARY_AXES].T
    uncoded = mean - codebook.mean_of(codebook.encode(vectors))
    summary[()] = len(vectors), mean, uncoded, leading.T @ leading / len(vectors)
    members = np.empty(len(vectors), _member_type(len(mean)))
    members["step"] = np.maximum(np.abs(centred).max(1) / 127, 1e-12)
    members["steps"] = np.rint(centred / members["step"][:, None])
    return summary.tobytes(), members.tobytes()


@dataclass(frozen=True)
class Cohorts:
    """Those of one codebook at one moment, by their numbers."""

    codebook: Codebook
    cameras: list[str]
    grey: NDArray[np.bool_]
    versions: list[int]
    summaries: NDArray[np.void]
    _members: dict[int, NDArray[np.void]] = field(default_factory=dict)  # by version, as they are needed

    @classmethod
    def none(cls, codebook: Codebook) -> Cohorts:
        return cls(codebook, [], np.zeros(0, bool), [], np.zeros(0, _summary_type(len(codebook.centre))))

    def updated(self, database: sqlite3.Connection, name: str) -> Cohorts:
        rows = database.execute(
            "SELECT number, camera, grey, version, summary FROM cohorts WHERE version > ? AND +codebook = ?",
            (max(self.versions, default=0), name),
        ).fetchall()
        if not rows:
            return self
        more = max(0, max(row["number"] for row in rows) + 1 - len(self.cameras))
        cameras, versions = self.cameras + [""] * more, self.versions + [0] * more
        grey = np.append(self.grey, np.zeros(more, bool))
        summaries = np.append(self.summaries, np.zeros(more, self.summaries.dtype))
        for number, *changed, summary in rows:
            self._members.pop(versions[number], None)
            cameras[number], grey[number], versions[number] = changed
            summaries[number] = np.frombuffer(summary, summaries.dtype)[0]
        return replace(self, cameras=cameras, grey=grey, versions=versions, summaries=summaries)

    def members(self, database: sqlite3.Connection, number: int) -> NDArray[np.void]:
        version = self.versions[number]
        if (members := self._members.get(version)) is None:
            (stored,) = database.execute(
                "SELECT members FROM cohorts WHERE version = ?", (version,)
            ).fetchone()
            if len(self._members) >= _MEMBERS_KEPT:
                self._members.clear()
            members = np.frombuffer(stored, _member_type(len(self.codebook.centre)))
            self._members[version] = members
        return members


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
        leading = np.vecdot(self._cohorts.codebook.axes[:_SUMMARY_AXES], self._query)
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
        for row, number, size in zip(products, numbers, sizes, strict=True):
            members = self._cohorts.members(self._database, number)
            # Unlike `@`, vecdot wakes no other thread, which on a busy machine takes longer than the work.
            row[:size] = np.vecdot(members["steps"], self._query) * members["step"]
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
