"""A camera's cohort in two compact forms: a summary that estimates its scale, and its members in bytes."""

import sqlite3
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.likeness import Floats
from resight.matcher.codebook import Codebook

Numbers = NDArray[np.intp]

SUMMARY_AXES = 64
_MEMBERS_KEPT = 1024  # cohorts; 0.8 GB at 768 values


def _summary_type(values: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("count", "<f4"),
            ("mean", "<f4", values),
            ("uncoded", "<f4", values),  # the part of the mean that codes miss
            ("covariance", "<f4", (SUMMARY_AXES, SUMMARY_AXES)),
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
    leading = centred @ codebook.axes[:SUMMARY_AXES].T
    uncoded = mean - codebook.mean_of(codebook.encode(vectors))
    summary[()] = len(vectors), mean, uncoded, leading.T @ leading / len(vectors)
    members = np.empty(len(vectors), _member_type(len(mean)))
    members["step"], members["steps"] = _in_steps(centred)
    return summary.tobytes(), members.tobytes()


def _in_steps(vectors: Floats) -> tuple[Floats, Floats]:
    """Each one's step, and its values as whole numbers of those that fit a signed byte."""
    step = np.maximum(np.abs(vectors).max(1) / 127, 1e-12)
    return step, np.rint(vectors / step[:, None])


class _Members:
    """Of faiss's ways to multiply bytes, a range search of one inverted list is quickest at giving all."""

    def __init__(self, stored: bytes, values: int) -> None:
        import faiss

        members = np.frombuffer(stored, _member_type(values))
        self._step, only = members["step"].copy(), faiss.IndexFlatIP(values)
        only.add(np.zeros((1, values), np.float32))
        signed = faiss.ScalarQuantizer.QT_8bit_direct_signed
        self._list: Any = faiss.IndexIVFScalarQuantizer(only, values, 1, signed, only.metric_type, False)
        self._list.is_trained = True
        codes: Any = members["steps"].view(np.uint8) ^ 128  # faiss stores a signed byte plus 128
        self._list.add_sa_codes(codes, np.arange(len(members)))

    def products(self, steps: Floats) -> Floats:
        _, products, rows = self._list.range_search(steps, -np.inf)
        return np.asarray(products * self._step[rows])


@dataclass(frozen=True)
class Cohorts:
    """Those of one codebook at one moment, by their numbers."""

    codebook: Codebook
    cameras: list[str]
    grey: NDArray[np.bool_]
    versions: list[int]
    summaries: NDArray[np.void]
    _members: dict[int, _Members] = field(default_factory=dict)  # by version, as they are needed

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

    def products(self, database: sqlite3.Connection, numbers: Numbers, query: Floats) -> list[Floats]:
        """Of the query with each member, less its product with their mean."""
        step, steps = _in_steps(query[None])
        return [step * self._members_of(database, number).products(steps) for number in numbers]

    def _members_of(self, database: sqlite3.Connection, number: int) -> _Members:
        version = self.versions[number]
        if (members := self._members.get(version)) is None:
            (stored,) = database.execute(
                "SELECT members FROM cohorts WHERE version = ?", (version,)
            ).fetchone()
            if len(self._members) >= _MEMBERS_KEPT:
                self._members.clear()
            members = _Members(stored, len(self.codebook.centre))
            self._members[version] = members
        return members
