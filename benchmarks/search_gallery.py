"""Writes made-up sightings into a gallery, without pictures, and works out the exact answers to searches."""

import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import repeat
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.search_vectors import Batch
from resight.inference.embedding import Vectors
from resight.likeness import COHORT, Strangers
from resight.matcher.database import DATABASE, transaction
from resight.matcher.vectors import rebuild_index
from resight.v1.matcher_pb2 import Filter, SightingRecord
from resight.v1.topics_pb2 import Tracklet, View
from resight.v1.types_pb2 import KIND_PERSON
from resight.wire import SECOND

_STAY_NS = 10 * SECOND
_NO_PICTURES = Tracklet(views=[View()]).SerializeToString()


def camera_name(number: int) -> str:
    return f"camera-{number}"


def write_gallery(folder: Path, batches: Iterable[Batch], space: str) -> None:
    """Straight into the tables, with SQLite's own indexes and the search index made at the end."""
    with transaction(folder, write=True) as database:
        derived = database.execute(
            "SELECT type, name, sql FROM sqlite_schema WHERE type != 'table' AND sql IS NOT NULL"
        ).fetchall()
    with closing(sqlite3.connect(folder / DATABASE)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -600000")
        for type, name, _ in derived:
            database.execute(f"DROP {type} {name}")
        count = 0
        for batch in batches:
            _insert(database, range(count + 1, (count := count + len(batch.ids)) + 1), batch, space)
        database.executemany("INSERT INTO tallies VALUES ('person', ?, ?)", [("", count), (space, count)])
        database.executescript(";".join([*(sql for _, _, sql in derived), "PRAGMA journal_mode = WAL"]))
    for _ in rebuild_index(folder, [("person", space)]):
        pass


def _insert(database: sqlite3.Connection, keys: range, batch: Batch, space: str) -> None:
    ids, cameras = [f"{id:016x}" for id in batch.ids.tolist()], [*map(camera_name, batch.cameras.tolist())]
    times = batch.first_seen_ns.tolist()
    records = map(_record, ids, cameras, times, strict=True)
    database.executemany(
        "INSERT OR IGNORE INTO recordings (id, camera, name, start_ns, choices, epoch, complete) "
        "VALUES (?1, ?1, ?1, 0, '{}', 1, 1)",
        zip(set(cameras)),
    )
    database.executemany(
        "INSERT INTO sightings VALUES "
        f"(?1, ?2, ?3, 1, 1, ?3, 'person', ?4, ?4 + {_STAY_NS}, ?5, 1, '', 0, 0, ?6)",
        zip(keys, ids, cameras, times, records, batch.grey.tolist(), strict=True),
    )
    rows = zip(keys, repeat(space), (vector.data for vector in batch.vectors))
    database.executemany("INSERT INTO vectors VALUES (?, ?, ?)", rows)
    database.executemany("INSERT INTO pictures VALUES (?, ?)", zip(keys, repeat(_NO_PICTURES)))


def _record(id: str, camera: str, time_ns: int) -> bytes:
    seen = {"seconds": time_ns // SECOND}
    record = SightingRecord(sighting_id=id, camera=camera, kind=KIND_PERSON, first_seen=seen, last_seen=seen)
    return record.SerializeToString()


class Oracle:
    """Every query's cosine with every sighting, and from those the exact top of any search."""

    def __init__(self, queries: Vectors, sightings: int) -> None:
        self._queries, self._count = queries, 0
        cosines = np.empty((sightings, len(queries)), np.float32)
        cameras, times, ids = np.empty((3, sightings), np.int64)
        self._all = Batch(cosines, cameras, np.empty(sightings, bool), times, ids)

    def add(self, batch: Batch) -> None:
        start, self._count = self._count, self._count + len(batch.ids)
        for column, values in zip(self._all, (batch.vectors @ self._queries.T, *batch[1:]), strict=True):
            column[start : self._count] = values

    def forget_cosines(self) -> None:
        """They would crowd the gallery out of the system's cache."""
        self._all = self._all._replace(vectors=self._queries[:0])

    def passing(self, filter: Filter) -> NDArray[np.bool_]:
        cameras, times = self._all.cameras, self._all.first_seen_ns
        named = [not filter.cameras or camera_name(n) in filter.cameras for n in range(cameras.max() + 1)]
        passing = np.array(named)[cameras] & (times + _STAY_NS >= filter.since.ToNanoseconds())
        if filter.HasField("until"):
            passing &= times <= filter.until.ToNanoseconds()
        return np.asarray(passing)

    def ids(self, rows: Iterable[int]) -> set[str]:
        return {f"{self._all.ids[row]:016x}" for row in rows}

    def best(
        self, filters: Mapping[str, Filter], strangers: Strangers | None, top: int
    ) -> dict[str, list[set[str]]]:
        """For each filter and query. Without `strangers`, by the cosine."""
        cosines, cameras, grey, _, ids = self._all
        passing = {name: self.passing(filter) for name, filter in filters.items()}
        leaders: dict[str, list[tuple[NDArray[np.intp], Vectors]]] = {name: [] for name in filters}
        for rows in np.split(np.lexsort((ids, cameras)), np.cumsum(np.bincount(cameras))[:-1]):
            own = np.ascontiguousarray(cosines[rows].T)
            scores = strangers.scores(own, own[:, :COHORT], grey=any(grey[rows])) if strangers else own
            for name, passes in passing.items():
                places, values = _leading(scores[:, passes[rows]], top)
                leaders[name].append((rows[passes[rows]][places], values))
        best = {}
        for name, parts in leaders.items():
            rows, values = (np.concatenate(each, 1) for each in zip(*parts, strict=True))
            best[name] = [*map(self.ids, np.take_along_axis(rows, _leading(values, top)[0], 1))]
        return best


def _leading(values: Vectors, top: int) -> tuple[NDArray[np.intp], Vectors]:
    places = np.argpartition(-values, max(min(top, values.shape[1]) - 1, 0))[:, :top]
    return places, np.take_along_axis(values, places, 1)
