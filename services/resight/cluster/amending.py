"""The records that make the `sightings` topic agree with a gallery, once compaction has done its work."""

import sqlite3
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from resight.cluster.embedder import records_of
from resight.matcher.attempts import source_of
from resight.matcher.duties import Duty, kafka_key, owe
from resight.matcher.gallery import stored_tracklet
from resight.v1.matcher_pb2 import SightingRecord
from resight.v1.topics_pb2 import Mark, SightingEvent, SourceEnd
from resight.wire import FORMAT_VERSION

_SIGHTING = "SELECT * FROM sightings WHERE (id, epoch, generation) = (?, ?, ?)"
_PATH = "SELECT stretch FROM paths WHERE (sighting, epoch, generation, revision) = (?, ?, ?, ?)"


class Amendment(NamedTuple):
    key: str
    event: SightingEvent | None  # None for a tombstone
    sent_ms: int | None = None  # when the original was, or a rebuilt shard would take it for news


def note_if_unheld(database: sqlite3.Connection, event: SightingEvent) -> None:
    """After applying it. What was void, erased or overtaken on arrival must leave the topic too."""
    tracklet = event.stretch if event.HasField("stretch") else event.sighting.tracklet
    which = tracklet.id, event.source.epoch, event.mark.generation
    if event.HasField("stretch"):
        if not database.execute(_PATH, (*which, tracklet.revision)).fetchone():
            owe(database, "bury path", f"{kafka_key(*which)}/path/{tracklet.revision}")
    elif event.HasField("sighting"):
        row = database.execute(_SIGHTING, which).fetchone()
        if not row or row["revision"] != tracklet.revision:
            owe(database, "resend open" if row else "bury", kafka_key(*which))


def amendments(database: sqlite3.Connection, owed: Mapping[Duty, set[str]]) -> Iterator[Amendment]:
    resent, stale = owed.get("resend", set()), owed.get("resend open", set())
    for key in resent | stale | owed.get("bury", set()):
        row = database.execute(_SIGHTING, key.rsplit("/", 2)).fetchone()
        if row is None:
            yield from (Amendment(key, None), Amendment(f"{key}/open", None))
        elif key in stale and key not in resent and row["closed"]:
            yield Amendment(f"{key}/open", None)
        elif key in resent or key in stale:
            sent_ms = SightingRecord.FromString(row["record"]).indexed.ToMilliseconds()
            yield from (Amendment(*record, sent_ms) for record in records_of(_event(database, row)))
    for key in owed.get("bury path", ()):
        *which, _, revision = key.rsplit("/", 4)
        if not database.execute(_PATH, (*which, revision)).fetchone():
            yield Amendment(key, None)
    for id in owed.get("end", ()):  # it must follow its sightings, or a rebuilt shard would miss them
        query = "SELECT frames, damaged FROM recordings WHERE id = ? AND complete"
        if row := database.execute(query, (id,)).fetchone():
            source, end = source_of(database, id), SourceEnd(**row)
            event = SightingEvent(format_version=FORMAT_VERSION, source=source, end=end)
            yield from (Amendment(*record) for record in records_of(event))


def _event(database: sqlite3.Connection, row: sqlite3.Row) -> SightingEvent:
    event = SightingEvent(
        format_version=FORMAT_VERSION,
        source=source_of(database, row["recording"], epoch=row["epoch"]),
        mark=Mark(lane=row["lane"], generation=row["generation"], sequence=row["sequence"]),
    )
    tracklet, embedding = event.sighting.tracklet, event.sighting.embedding
    tracklet.CopyFrom(stored_tracklet(database, row["key"]))
    for (stretch,) in database.execute(_PATH, [row[n] for n in ("id", "epoch", "generation", "revision")]):
        tracklet.MergeFromString(stretch)
    query = "SELECT space, vector FROM vectors WHERE sighting = ? ORDER BY rowid DESC"
    embedding.space, vector = database.execute(query, (row["key"],)).fetchone()
    embedding.vector.extend(np.frombuffer(vector, "<f4").tolist())
    return event
