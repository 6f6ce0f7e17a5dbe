"""Sighting events in; once they are safely stored, the ends of sources out."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from resight.errors import InputError
from resight.matcher.database import RECORDINGS, transaction
from resight.v1.ingest_pb2 import UploadResponse
from resight.v1.matcher_pb2 import SightingRecord
from resight.v1.topics_pb2 import Sighting, SightingEvent, Source, SourceEnd, Tracklet
from resight.wire import SECOND, unpack_kind


class MatcherStage:
    """Writes are idempotent: an event that is repeated, or that a later one overtook, changes nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def process(self, events: Sequence[SightingEvent]) -> list[SightingEvent]:
        with transaction(self._folder, write=True) as database:
            for event in events:
                if event.HasField("end"):
                    _finish(database, event.source, event.end)
                else:
                    _store(database, event.source, event.sighting)
        return [event for event in events if event.HasField("end")]


def indexed(folder: Path, source: Source) -> UploadResponse | None:
    """What the gallery holds of the source, if it is whole and was made with the same choices."""
    with transaction(folder) as database:
        row = database.execute(
            f"{RECORDINGS} WHERE id = ? AND complete",
            (source.id,),
        ).fetchone()
    if row is None or not dict(source.choices).items() <= json.loads(row["choices"]).items():
        return None
    return UploadResponse(frames=row["frames"], damaged=row["damaged"], sightings=row["sightings"])


def begin_epoch(folder: Path, source: Source) -> int:
    """Marks the source as not whole. What earlier epochs stored stays searchable until this one ends."""
    with transaction(folder, write=True) as database:
        for (earlier,) in database.execute("SELECT choices FROM recordings WHERE id = ?", (source.id,)):
            for name, value in json.loads(earlier).items():
                if name not in source.choices:  # an assumption would take the place of what the user stated
                    raise InputError(
                        f"{source.name} was indexed with --{name} {value}; give --{name} again to redo it."
                    )
        (epoch,) = database.execute(
            "INSERT INTO recordings (id, camera, name, start_ns, choices, epoch) VALUES (?, ?, ?, ?, ?, 1) "
            "ON CONFLICT (id) DO UPDATE SET name = excluded.name, start_ns = excluded.start_ns, "
            "choices = excluded.choices, epoch = epoch + 1, complete = 0 RETURNING epoch",
            (source.id, source.camera, source.name, source.start_time_ns, json.dumps(dict(source.choices))),
        ).fetchone()
    return int(epoch)


def _finish(database: sqlite3.Connection, source: Source, end: SourceEnd) -> None:
    if end.abandoned:
        return
    database.execute("DELETE FROM sightings WHERE recording = ? AND epoch < ?", (source.id, source.epoch))
    if not end.frames:
        database.execute("DELETE FROM recordings WHERE id = ? AND epoch = ?", (source.id, source.epoch))
    database.execute(
        "UPDATE recordings SET complete = 1, frames = ?, damaged = ? WHERE id = ? AND epoch = ?",
        (end.frames, end.damaged, source.id, source.epoch),
    )


def _store(database: sqlite3.Connection, source: Source, sighting: Sighting) -> None:
    tracklet = sighting.tracklet
    database.execute("DELETE FROM sightings WHERE id = ? AND epoch < ?", (tracklet.id, source.epoch))
    row = database.execute(
        "INSERT INTO sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, last_seen_ns = excluded.last_seen_ns, "
        "record = excluded.record, space = excluded.space, vector = excluded.vector "
        "WHERE excluded.epoch = epoch AND excluded.revision > revision RETURNING key",
        (
            *(tracklet.id, source.id, source.epoch, tracklet.revision, source.camera),
            *(unpack_kind(tracklet.kind), tracklet.first_seen_ns, tracklet.last_seen_ns),
            _record(source, tracklet).SerializeToString(),
            *(sighting.embedding.space, np.array(sighting.embedding.vector, "<f4").tobytes()),
        ),
    ).fetchone()
    if row is not None:
        stretch, pictures = Tracklet(path=tracklet.path), Tracklet()
        pictures.CopyFrom(tracklet)
        pictures.ClearField("path")
        database.execute("REPLACE INTO pictures VALUES (?, ?)", (row["key"], pictures.SerializeToString()))
        database.execute(
            "INSERT INTO paths VALUES (?, ?, ?)", (row["key"], tracklet.revision, stretch.SerializeToString())
        )


def _record(source: Source, tracklet: Tracklet) -> SightingRecord:
    best = tracklet.views[0]
    record = SightingRecord(
        sighting_id=tracklet.id,
        camera=source.camera,
        kind=tracklet.kind,
        frame=best.frame,
        box=best.box,
        offset_seconds=(best.capture_time_ns - source.start_time_ns) / SECOND,
        first_frame=tracklet.first_frame,
        last_frame=tracklet.last_frame,
        recording=source.name,
        recording_id=source.id,
    )
    record.first_seen.FromNanoseconds(tracklet.first_seen_ns)
    record.last_seen.FromNanoseconds(tracklet.last_seen_ns)
    return record
