"""Reading a gallery: its recordings, its sightings, and those most like a vector."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from resight.errors import InputError, ResightError
from resight.likeness import Strangers
from resight.matcher.database import RECORDINGS, transaction
from resight.matcher.ranking import Probe, Ranking
from resight.v1.matcher_pb2 import Filter, Recording, SightingRecord
from resight.v1.shard_pb2 import ScanRequest, ScanResponse
from resight.v1.topics_pb2 import Tracklet
from resight.v1.types_pb2 import Embedding
from resight.vocabulary import Kind
from resight.wire import pack_kind, unpack_kind

_CAMERAS_NAMED = 10
_INT64 = 2**63 - 1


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

    def check(self, filter: Filter, *, live: Iterable[str] = ()) -> None:
        """`live` cameras count even before they see anyone."""
        cameras, _ = self.survey(filter)
        missing = "" if self._folder.exists() else " (there is no such folder)"
        check_filter(filter, cameras.union(live), empty=f"The gallery {self._folder} is empty{missing}")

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

    def scan(self, request: ScanRequest) -> ScanResponse:
        cameras, unfinished = self.survey(request.filter)
        response = ScanResponse(cameras=cameras, unfinished=unfinished)
        with transaction(self._folder) as database:
            ranking = Ranking(database, _conditions(request.filter), request.top)
            for probe in request.probes:
                vector = np.array(probe.embedding.vector, np.float32)
                known = probe.strangers
                strangers = (
                    Strangers(known.mean, known.deviation, known.grey_mean) if known.deviation else None
                )
                ranking.scan(Probe(unpack_kind(probe.kind), probe.embedding.space, vector, strangers))
            response.searched, response.partial = ranking.searched, not ranking.whole
            for hit in ranking.best:
                record = _record(database, hit.key, with_thumbnail=request.with_thumbnails)
                response.matches.add(sighting=record, score=-hit.loss, cosine=hit.cosine)
            for id, kind, space, stored in database.execute(
                "SELECT id, kind, space, vector FROM sightings JOIN vectors ON sighting = key "
                "WHERE id IN (SELECT value FROM json_each(?))",
                (json.dumps(list(request.wanted_ids)),),
            ):
                embedding = Embedding(space=space, vector=np.frombuffer(stored, "<f4").tolist())
                response.wanted.add(sighting_id=id, kind=pack_kind(kind), embedding=embedding)
        return response

    def tracklets(self, kind: Kind, *, limit: int) -> Iterator[tuple[SightingRecord, Tracklet]]:
        """The sightings that ended last, with their crops."""
        with transaction(self._folder) as database:
            for (key,) in database.execute(
                "SELECT key FROM sightings WHERE kind = ? ORDER BY last_seen_ns DESC, id LIMIT ?",
                (kind, limit),
            ):
                yield _record(database, key), _pictures(database, key)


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
        record.thumbnail_jpeg = _pictures(database, key).views[0].crop_jpeg
    return record


def _pictures(database: sqlite3.Connection, key: int) -> Tracklet:
    (stored,) = database.execute("SELECT tracklet FROM pictures WHERE sighting = ?", (key,)).fetchone()
    return Tracklet.FromString(stored)
