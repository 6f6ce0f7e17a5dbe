"""Reading a gallery: its recordings, its sightings, and those most like a vector."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from resight.errors import InputError, ResightError
from resight.likeness import Strangers
from resight.matcher.coding import tally
from resight.matcher.database import RECORDINGS, transaction
from resight.matcher.passing import Passing
from resight.matcher.ranking import Hit, Probe, Ranking
from resight.v1.matcher_pb2 import Filter, Recording, SightingRecord
from resight.v1.shard_pb2 import ScanProbe, ScanRequest, ScanResponse
from resight.v1.topics_pb2 import Tracklet
from resight.v1.types_pb2 import Embedding
from resight.vocabulary import Kind
from resight.wire import pack_kind, unpack_kind

if TYPE_CHECKING:
    from resight.matcher.index import Index
    from resight.matcher.shortlist import Shortlist

_CAMERAS_NAMED = 10
_WORTH_LOADING = 32768  # vectors; reading fewer is quicker than loading faiss for a single search


class Gallery:
    """It keeps its indexes in memory, so use one for many searches, from any thread."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._indexes: dict[Kind, Index] = {}
        self._searched = False
        self._updating = threading.Lock()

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

    def check(self, filter: Filter, *, live: Iterable[str] = ()) -> None:
        """`live` cameras count even before they see anyone."""
        with transaction(self._folder) as database:
            cameras = {*live, *_cameras(database)}
        missing = "" if self._folder.exists() else " (there is no such folder)"
        check_filter(filter, cameras, empty=f"The gallery {self._folder} is empty{missing}")

    def sightings(self, filter: Filter, *, with_paths: bool) -> Iterator[SightingRecord]:
        where, values = Passing.of(filter).as_sql()
        with transaction(self._folder) as database:
            keys = database.execute(
                "SELECT key FROM sightings JOIN (SELECT id AS recording, start_ns FROM recordings) "
                f"USING (recording) WHERE {where} ORDER BY camera, start_ns, recording, first_seen_ns, id",
                values,
            )
            for (key,) in keys:
                yield _record(database, key, with_path=with_paths)

    def scan(self, request: ScanRequest) -> ScanResponse:
        passing, response = Passing.of(request.filter), ScanResponse()
        probes = [probe for probe in map(_probe, request.probes) if passing.kind in (None, probe.kind)]
        with transaction(self._folder) as database:
            with self._updating:  # the first read fixes what a transaction sees, so indexes only move forward
                indexes = [self._index(database, probe) for probe in probes]
                self._searched |= bool(probes)
            hits: list[Hit] = []
            for probe, index in zip(probes, indexes, strict=True):
                search = _search(database, index, probe, passing, request.top)
                hits += search.best()
                response.searched += search.searched
                response.partial |= tally(database, probe.kind, probe.space) < tally(database, probe.kind)
            response.cameras.extend(_cameras(database))
            response.unfinished.extend(_unfinished(database, passing))
            for hit in sorted(hits)[: request.top]:
                record = _record(database, hit.key, with_thumbnail=request.with_thumbnails)
                response.matches.add(sighting=record, score=-hit.loss, cosine=hit.cosine)
            for id, kind, space, stored in database.execute(
                "SELECT id, kind, space, vector FROM sightings JOIN vectors ON sighting = key "
                "WHERE id IN (SELECT value FROM json_each(?))",
                (json.dumps(list(request.wanted_ids)),),
            ):
                embedding = Embedding(space=space, vector=np.frombuffer(stored, "<f4").tolist())
                response.wanted.add(sighting_id=id, kind=pack_kind(kind), embedding=embedding)
            for key, epoch in database.execute(
                "SELECT key, epoch FROM sightings WHERE id IN (SELECT value FROM json_each(?))",
                (json.dumps(list(request.shown_ids)),),
            ):
                pictures = stored_tracklet(database, key)
                response.shown.add(
                    sighting=_record(database, key),
                    crop_jpegs=[view.crop_jpeg for view in pictures.views],
                    frame_jpeg=pictures.scene_jpeg,
                    frame_width=pictures.frame_width,
                    frame_height=pictures.frame_height,
                    epoch=epoch,
                )
        return response

    def tracklets(self, kind: Kind, *, limit: int) -> Iterator[tuple[SightingRecord, Tracklet]]:
        """The sightings that ended last, with their crops."""
        with transaction(self._folder) as database:
            for (key,) in database.execute(
                "SELECT key FROM sightings WHERE kind = ? ORDER BY last_seen_ns DESC, id LIMIT ?",
                (kind, limit),
            ):
                yield _record(database, key), stored_tracklet(database, key)

    def _index(self, database: sqlite3.Connection, probe: Probe) -> Index | None:
        stored = database.execute(
            "SELECT name FROM codebooks WHERE (kind, space) = (?, ?) AND next_block IS NULL",
            (probe.kind, probe.space),
        ).fetchone()
        if stored and (self._searched or tally(database, probe.kind, probe.space) >= _WORTH_LOADING):
            from resight.matcher.index import current_index

            self._indexes[probe.kind] = current_index(database, stored[0], self._indexes.get(probe.kind))
        else:
            self._indexes.pop(probe.kind, None)
        return self._indexes.get(probe.kind)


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


def _probe(packed: ScanProbe) -> Probe:
    known, vector = packed.strangers, np.array(packed.embedding.vector, np.float32)
    strangers = Strangers(known.mean, known.deviation, known.grey_mean) if known.deviation else None
    return Probe(unpack_kind(packed.kind), packed.embedding.space, vector, strangers)


def _search(
    database: sqlite3.Connection, index: Index | None, probe: Probe, passing: Passing, top: int
) -> Ranking | Shortlist:
    if index is None:
        return Ranking(database, probe, passing, top)
    from resight.matcher.shortlist import Shortlist

    return Shortlist(database, index, probe, passing, top)


def _cameras(database: sqlite3.Connection) -> list[str]:
    return [
        name for (name,) in database.execute("SELECT DISTINCT camera FROM recordings WHERE NOT undecodable")
    ]


def _unfinished(database: sqlite3.Connection, passing: Passing) -> list[str]:
    rows = database.execute("SELECT camera, name FROM recordings WHERE NOT (complete OR live OR undecodable)")
    return [name for camera, name in rows if not passing.cameras or camera in passing.cameras]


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
        record.thumbnail_jpeg = stored_tracklet(database, key).views[0].crop_jpeg
    return record


def stored_tracklet(database: sqlite3.Connection, key: int) -> Tracklet:
    (stored,) = database.execute("SELECT tracklet FROM pictures WHERE sighting = ?", (key,)).fetchone()
    return Tracklet.FromString(stored)
