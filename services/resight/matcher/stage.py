"""Sighting events in; once they are safely stored, the ends of sources out."""

import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

from resight.likeness import is_grey
from resight.matcher.attempts import note_source
from resight.matcher.database import transaction
from resight.matcher.duties import owe
from resight.matcher.erasing import count_erased, is_erased, screen
from resight.matcher.spaces import stored_spaces
from resight.matcher.vectors import Embed, conform, last_key, store_vector
from resight.pictures import decode_picture
from resight.v1.matcher_pb2 import SightingRecord
from resight.v1.topics_pb2 import Mark, Sighting, SightingEvent, Source, SourceEnd, Tracklet
from resight.wire import SECOND, unpack_kind


class MatcherStage:
    """Writes are idempotent: an event that is repeated, or that a later one overtook, changes nothing."""

    def __init__(self, folder: Path, embed: Embed | None = None) -> None:
        """`embed` serves for sightings that were on their way when the gallery's embedder changed."""
        self._folder, self._embed = folder, embed

    def process(self, events: Sequence[SightingEvent]) -> list[SightingEvent]:
        with transaction(self._folder, write=True) as database:
            before = last_key(database)
            for event in events:
                apply(database, event)
            if self._embed:
                conform(database, stored_spaces(database).items(), self._embed, after=before)
        return [event for event in events if event.HasField("end")]


def apply(database: sqlite3.Connection, event: SightingEvent, sent_ns: int | None = None) -> None:
    """`sent_ns` is when it was first on its way here, if that was not just now."""
    source, mark = event.source, event.mark
    if event.HasField("rewind"):
        _rewind(database, event.rewind)
    elif _is_void(database, mark) or not note_source(database, source):
        return
    elif event.HasField("end"):
        _finish(database, source, event.end)
    elif event.HasField("stretch"):
        if not is_erased(database, source, event.stretch):
            _store_path(database, source, event.stretch, mark)
    elif screen(database, source, mark.generation, event.sighting.tracklet):
        _store(database, source, event.sighting, mark, sent_ns or time.time_ns())
        _store_path(database, source, event.sighting.tracklet, mark)


def _place(mark: Mark) -> tuple[str, int, int]:
    return mark.lane, mark.generation, mark.sequence


def _rewind(database: sqlite3.Connection, mark: Mark) -> None:
    database.execute("INSERT OR IGNORE INTO rewinds VALUES (?, ?, ?)", _place(mark))
    for table in ("sightings", "paths"):
        database.execute(
            f"DELETE FROM {table} WHERE lane != '' AND lane = ? AND generation < ? AND sequence > ?",
            _place(mark),
        )


def _is_void(database: sqlite3.Connection, mark: Mark) -> bool:
    """As is what a detector sends late, not knowing that it has been replaced."""
    later = "SELECT 1 FROM rewinds WHERE lane = ? AND generation > ? AND sequence < ?"
    return database.execute(later, _place(mark)).fetchone() is not None


def _finish(database: sqlite3.Connection, source: Source, end: SourceEnd) -> None:
    attempt, failure = (source.id, source.epoch), end.failure
    (stored,) = database.execute(
        "SELECT count(*) FROM sightings WHERE recording = ? AND epoch = ? AND closed", attempt
    ).fetchone()
    if (erased := count_erased(database, source)) is not None:
        stored += erased
        if end.HasField("sightings"):  # blanked sightings may have been sent again since this was
            owe(database, "end", source.id)
    if end.abandoned:
        failure = failure or f"The upload of {source.name} stopped before its end; send it again."
    elif not failure and stored < end.sightings:
        failure = f"Only {stored} of the {end.sightings} sightings of {source.name} arrived; send it again."
    if failure:
        database.execute(
            "UPDATE recordings SET failure = ? WHERE id = ? AND NOT complete", (failure, source.id)
        )
        return
    for table in ("sightings", "paths"):
        database.execute(f"DELETE FROM {table} WHERE recording = ? AND epoch < ?", attempt)
    if "masks" in source.choices:  # an earlier attempt may have stored what they hide
        owe(database, "truncate")
    failure = "" if end.frames else f"No frame of {source.name} could be decoded."
    database.execute(
        "UPDATE recordings SET complete = ?, undecodable = ?, failure = ?, frames = ?, damaged = ? "
        "WHERE id = ?",
        (not failure, bool(failure), failure, end.frames, end.damaged, source.id),
    )


def _store(
    database: sqlite3.Connection, source: Source, sighting: Sighting, mark: Mark, sent_ns: int
) -> None:
    tracklet = sighting.tracklet
    database.execute(
        "DELETE FROM sightings WHERE id = ? AND (epoch, generation, revision) < (?, ?, ?)",
        (tracklet.id, source.epoch, mark.generation, tracklet.revision),
    )
    row = database.execute(
        f"INSERT INTO sightings VALUES (NULL{', ?' * 14}) ON CONFLICT (id) DO NOTHING RETURNING key",
        (
            *(tracklet.id, source.id, source.epoch, tracklet.revision, source.camera),
            *(unpack_kind(tracklet.kind), tracklet.first_seen_ns, tracklet.last_seen_ns),
            _record(source, tracklet, sent_ns).SerializeToString(),
            *(tracklet.closed, *_place(mark), is_grey(decode_picture(tracklet.views[0].crop_jpeg))),
        ),
    ).fetchone()
    if row is not None:
        store_vector(database, row["key"], sighting.embedding)
        pictures = Tracklet()
        pictures.CopyFrom(tracklet)
        pictures.ClearField("path")
        database.execute("INSERT INTO pictures VALUES (?, ?)", (row["key"], pictures.SerializeToString()))


def _store_path(database: sqlite3.Connection, source: Source, tracklet: Tracklet, mark: Mark) -> None:
    if tracklet.path:
        stretch = Tracklet(path=tracklet.path).SerializeToString()
        database.execute(
            "REPLACE INTO paths VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (tracklet.id, source.epoch, tracklet.revision, source.id, *_place(mark), stretch),
        )


def _record(source: Source, tracklet: Tracklet, sent_ns: int) -> SightingRecord:
    best = tracklet.views[0]
    record = SightingRecord(
        sighting_id=tracklet.id,
        camera=source.camera,
        kind=tracklet.kind,
        frame=best.frame,
        box=best.box,
        offset_seconds=0 if source.live else (best.capture_time_ns - source.start_time_ns) / SECOND,
        first_frame=tracklet.first_frame,
        last_frame=tracklet.last_frame,
        recording=source.name,
        recording_id=source.id,
    )
    record.first_seen.FromNanoseconds(tracklet.first_seen_ns)
    record.last_seen.FromNanoseconds(tracklet.last_seen_ns)
    record.indexed.FromNanoseconds(sent_ns)
    return record
