"""Finds the sightings that are most like a vector by reading every one, as suits a small gallery."""

import heapq
import itertools
import sqlite3
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from resight import likeness
from resight.likeness import Floats, Strangers
from resight.matcher.passing import Passing
from resight.vocabulary import Kind

_ROWS_AT_ONCE = 4096
_OF_GROUP = (
    "FROM sightings CROSS JOIN vectors ON sighting = key AND space = ? WHERE (kind, camera, grey) = (?, ?, ?)"
)


class Probe(NamedTuple):
    """A query as the embedder of one kind sees it."""

    kind: Kind
    space: str
    vector: Floats
    strangers: Strangers | None


class Hit(NamedTuple):
    """Sorts best first. Equal scores are ranked by id."""

    loss: float  # the score, negated
    id: str
    key: int
    cosine: float


class Ranking:
    """An exact scan, a block of rows at a time."""

    def __init__(self, database: sqlite3.Connection, probe: Probe, passing: Passing, top: int) -> None:
        self._database, self._probe, self._passing, self._top = database, probe, passing.as_sql(), top
        self._best: list[Hit] = []
        self.searched = 0

    def best(self) -> list[Hit]:
        (where, values), strangers = self._passing, self._probe.strangers
        groups = f"SELECT DISTINCT camera, grey FROM sightings WHERE kind = ? AND {where}"
        for camera, grey in self._database.execute(groups, (self._probe.kind, *values)).fetchall():
            blocks = self._blocks(camera, grey)
            first = next(blocks)
            ordinary = strangers.ordinary(first[1], grey=bool(grey)) if strangers else None
            for rows, cosines in itertools.chain([first], blocks):
                passing = np.flatnonzero([row["passes"] for row in rows])
                if len(passing):
                    own = cosines[passing]
                    self._keep([rows[n] for n in passing], ordinary.scores(own) if ordinary else own, own)
        return self._best

    def _blocks(self, camera: str, grey: int) -> Iterator[tuple[list[sqlite3.Row], Floats]]:
        """First the cohort, which no filter changes. Ids are hashes, so the lowest are a fair sample."""
        (where, values), size = self._passing, likeness.COHORT
        select = f"SELECT key, id, vector, {where} AS passes {_OF_GROUP}"
        given = (*values, self._probe.space, self._probe.kind, camera, grey)
        cohort = self._database.execute(f"{select} ORDER BY id LIMIT ?", (*given, size)).fetchall()
        yield cohort, self._cosines(cohort)
        if len(cohort) == size:
            rest = self._database.execute(f"{select} AND id > ? AND passes", (*given, cohort[-1]["id"]))
            while block := rest.fetchmany(_ROWS_AT_ONCE):
                yield block, self._cosines(block)

    def _cosines(self, rows: list[sqlite3.Row]) -> Floats:
        vectors, query = np.frombuffer(b"".join(row["vector"] for row in rows), "<f4"), self._probe.vector
        return np.asarray(vectors.reshape(len(rows), len(query)) @ query)

    def _keep(self, rows: list[sqlite3.Row], scores: Floats, cosines: Floats) -> None:
        self.searched += len(rows)
        hits = [
            Hit(-float(scores[n]), rows[n]["id"], rows[n]["key"], float(cosines[n]))
            for n in np.flatnonzero(scores >= np.sort(scores)[-self._top :][0])
        ]
        self._best = heapq.nsmallest(self._top, self._best + hits)
