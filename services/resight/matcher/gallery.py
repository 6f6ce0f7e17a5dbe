"""Reading a gallery: its recordings, its sightings, and those most like a vector."""

import heapq
import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from resight.errors import InputError, ResightError
from resight.matcher.database import RECORDINGS, transaction
from resight.v1.matcher_pb2 import Filter, Match, Recording, SightingRecord
from resight.v1.topics_pb2 import Tracklet
from resight.vocabulary import Kind
from resight.wire import unpack_kind

_ROWS_AT_ONCE = 4096
_CAMERAS_NAMED = 10
_INT64 = 2**63 - 1


class Probe(NamedTuple):
    """A query as the embedder of one kind sees it."""

    space: str
    vector: NDArray[np.float32]
    threshold: float


class Nearest(NamedTuple):
    matches: list[Match]
    whole: bool  # every sighting that passes the filter has a vector in its probe's space


class Gallery:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def recordings(self) -> list[Recording]:
        with transaction(self._folder) as database:
            rows = database.execute(
                f"{RECORDINGS} WHERE NOT undecodable ORDER BY camera, start_ns, id"
            ).fetchall()
        recordings = []
        for row in rows:
            fields = ("id", "camera", "name", "frames", "sightings")
            recording = Recording(
                **{field: row[field] for field in fields},
                complete=bool(row["complete"]),
                live=bool(row["live"]),
            )
            recording.start.FromNanoseconds(row["start_ns"])
            recordings.append(recording)
        return recordings

    def survey(self, filter: Filter) -> tuple[set[str], list[str]]:
        """Every camera, and the names of unfinished recordings in those of the filter."""
        with transaction(self._folder) as database:
            cameras = database.execute(
                "SELECT DISTINCT camera FROM recordings WHERE NOT undecodable"
            ).fetchall()
            unfinished = database.execute(
                "SELECT camera, name FROM recordings WHERE NOT (complete OR live OR undecodable)"
            ).fetchall()
        names = [name for camera, name in unfinished if not filter.cameras or camera in filter.cameras]
        return {camera for (camera,) in cameras}, names

    def check(self, filter: Filter, *, live: Iterable[str] = ()) -> list[str]:
        """Returns the names of unfinished recordings. `live` cameras count even before they see anyone."""
        cameras, unfinished = self.survey(filter)
        missing = "" if self._folder.exists() else " (there is no such folder)"
        check_filter(filter, cameras.union(live), empty=f"The gallery {self._folder} is empty{missing}")
        return unfinished

    def sightings(self, filter: Filter, *, with_paths: bool) -> Iterator[SightingRecord]:
        where, values = _conditions(filter)
        with transaction(self._folder) as database:
            keys = database.execute(
                "SELECT key FROM sightings JOIN (SELECT id AS recording, start_ns FROM recordings) "
                f"USING (recording) WHERE {where} ORDER BY camera, start_ns, recording, first_seen_ns, id",
                values,
            )
            for (key,) in keys:
                yield _record(database, key, with_path=with_paths)

    def nearest(
        self,
        probes: Mapping[Kind, Probe],
        filter: Filter,
        *,
        top: int,
        only_likely: bool,
        with_thumbnails: bool,
    ) -> Nearest:
        """Scans exactly, a block of rows at a time. Equal scores are ranked by id."""
        where, values = _conditions(filter)
        best: list[tuple[float, str, int, bool]] = []
        whole = True
        with transaction(self._folder) as database:
            for kind, probe in probes.items():
                cursor = database.execute(
                    "SELECT key, id, vector FROM sightings LEFT JOIN vectors ON sighting = key AND space = ? "
                    f"WHERE kind = ? AND {where}",
                    (probe.space, kind, *values),
                )
                while block := cursor.fetchmany(_ROWS_AT_ONCE):
                    rows = [row for row in block if row[2] is not None]
                    whole &= len(rows) == len(block)
                    if not rows:
                        continue
                    vectors = np.frombuffer(b"".join(row[2] for row in rows), "<f4").reshape(len(rows), -1)
                    scores = vectors @ probe.vector
                    floor = max(np.sort(scores)[-top:][0], probe.threshold if only_likely else -np.inf)
                    found = [
                        (-float(scores[n]), rows[n][1], rows[n][0], bool(scores[n] >= probe.threshold))
                        for n in np.flatnonzero(scores >= floor)
                    ]
                    best = heapq.nsmallest(top, best + found)
            matches = [
                Match(
                    sighting=_record(database, key, with_thumbnail=with_thumbnails),
                    score=-loss,
                    likely=likely,
                )
                for loss, _, key, likely in best
            ]
        return Nearest(matches, whole)


def check_filter(filter: Filter, cameras: set[str] | None, *, empty: str) -> None:
    """Refuses a question whose empty answer would mislead. `cameras` is None if they are not all known."""
    if cameras is not None:
        if not cameras:
            raise ResightError(f"{empty}; add videos with `resight index`.")
        if unknown := sorted(set(filter.cameras) - cameras):
            known = ", ".join(sorted(cameras)[:_CAMERAS_NAMED]) + (
                ", ..." if len(cameras) > _CAMERAS_NAMED else ""
            )
            raise InputError(f"There is no camera {unknown[0][:80]!r}; the gallery has {known}.")
    if filter.kind:
        unpack_kind(filter.kind)
    both = filter.HasField("since") and filter.HasField("until")
    if both and filter.since.ToNanoseconds() > filter.until.ToNanoseconds():
        raise InputError("No time can pass the filter, because `since` is later than `until`.")


def _conditions(filter: Filter) -> tuple[str, list[str | int]]:
    conditions: dict[str, str | int] = {}
    if filter.kind:
        conditions["kind = ?"] = unpack_kind(filter.kind)
    if filter.cameras:
        conditions["camera IN (SELECT value FROM json_each(?))"] = json.dumps(list(filter.cameras))
    if filter.HasField("since"):
        conditions["last_seen_ns >= ?"] = min(max(filter.since.ToNanoseconds(), -_INT64), _INT64)
    if filter.HasField("until"):
        conditions["first_seen_ns <= ?"] = min(max(filter.until.ToNanoseconds(), -_INT64), _INT64)
    return " AND ".join(conditions) or "TRUE", list(conditions.values())


def _record(
    database: sqlite3.Connection, key: int, *, with_path: bool = False, with_thumbnail: bool = False
) -> SightingRecord:
    stored, epoch = database.execute("SELECT record, epoch FROM sightings WHERE key = ?", (key,)).fetchone()
    record = SightingRecord.FromString(stored)
    if with_path:
        for (stretch,) in database.execute(
            "SELECT stretch FROM paths WHERE sighting = ? AND epoch = ? ORDER BY revision",
            (record.sighting_id, epoch),
        ):
            record.path.extend(Tracklet.FromString(stretch).path)
    if with_thumbnail:
        (pictures,) = database.execute("SELECT tracklet FROM pictures WHERE sighting = ?", (key,)).fetchone()
        record.thumbnail_jpeg = Tracklet.FromString(pictures).views[0].crop_jpeg
    return record
