"""Finds a gallery's sightings that are most like a vector."""

import heapq
import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.likeness import COHORT, Strangers
from resight.vocabulary import Kind

_ROWS_AT_ONCE = 4096
_OF_GROUP = (
    "FROM sightings LEFT JOIN vectors ON sighting = key AND space = ? WHERE (kind, camera, grey) = (?, ?, ?)"
)

Condition = tuple[str, Sequence[str | int]]  # SQL, and its parameters


class Probe(NamedTuple):
    """A query as the embedder of one kind sees it."""

    kind: Kind
    space: str
    vector: NDArray[np.float32]
    strangers: Strangers | None


class Hit(NamedTuple):
    """Sorts best first. Equal scores are ranked by id."""

    loss: float  # the score, negated
    id: str
    key: int
    cosine: float


class Ranking:
    """An exact scan, a block of rows at a time."""

    def __init__(self, database: sqlite3.Connection, passing: Condition, top: int) -> None:
        self._database, self._passing, self._top = database, passing, top
        self.best: list[Hit] = []
        self.searched = 0
        self.whole = True  # every sighting had a vector in its probe's space

    def scan(self, probe: Probe) -> None:
        where, values = self._passing
        groups = f"SELECT DISTINCT camera, grey FROM sightings WHERE kind = ? AND {where}"
        for camera, grey in self._database.execute(groups, (probe.kind, *values)).fetchall():
            blocks = self._blocks(probe, camera, grey)
            first = next(blocks)
            for rows, cosines in itertools.chain([first], blocks):
                passing = np.flatnonzero([row["passes"] for row in rows])
                if len(passing) and len(first[1]):
                    scores = cosines[passing]
                    if probe.strangers:
                        scores = probe.strangers.scores(scores, first[1], grey=bool(grey))
                    self._keep([rows[n] for n in passing], scores, cosines[passing])

    def _blocks(
        self, probe: Probe, camera: str, grey: int
    ) -> Iterator[tuple[list[sqlite3.Row], NDArray[np.float32]]]:
        """First the cohort, which no filter changes. Ids are hashes, so the lowest are a fair sample."""
        where, values = self._passing
        select = f"SELECT key, id, vector, {where} AS passes {_OF_GROUP}"
        given = (*values, probe.space, probe.kind, camera, grey)
        cohort = self._database.execute(f"{select} ORDER BY id LIMIT ?", (*given, COHORT)).fetchall()
        yield self._compared(cohort, probe)
        if len(cohort) == COHORT:
            rest = self._database.execute(f"{select} AND id > ? AND passes", (*given, cohort[-1]["id"]))
            while block := rest.fetchmany(_ROWS_AT_ONCE):
                yield self._compared(block, probe)

    def _compared(
        self, block: list[sqlite3.Row], probe: Probe
    ) -> tuple[list[sqlite3.Row], NDArray[np.float32]]:
        rows = [row for row in block if row["vector"] is not None]
        self.whole &= len(rows) == len(block)
        vectors = np.frombuffer(b"".join(row["vector"] for row in rows), "<f4")
        return rows, vectors.reshape(len(rows), len(probe.vector)) @ probe.vector

    def _keep(
        self, rows: list[sqlite3.Row], scores: NDArray[np.float32], cosines: NDArray[np.float32]
    ) -> None:
        self.searched += len(rows)
        hits = [
            Hit(-float(scores[n]), rows[n]["id"], rows[n]["key"], float(cosines[n]))
            for n in np.flatnonzero(scores >= np.sort(scores)[-self._top :][0])
        ]
        self.best = heapq.nsmallest(self._top, self.best + hits)
