"""Each attempt at a recording has an epoch. What earlier ones stored stays searchable until it ends."""

import json
import sqlite3
from pathlib import Path

from resight.matcher.database import RECORDINGS, transaction
from resight.uploads import check_choices
from resight.v1.ingest_pb2 import UploadResponse
from resight.v1.shard_pb2 import ReadAttemptResponse
from resight.v1.topics_pb2 import Source


def latest_attempt(folder: Path, source_id: str) -> ReadAttemptResponse:
    with transaction(folder) as database:
        row = database.execute(f"{RECORDINGS} WHERE id = ?", (source_id,)).fetchone()
    if row is None:
        return ReadAttemptResponse()
    choices = {} if row["undecodable"] else json.loads(row["choices"])
    result = UploadResponse(frames=row["frames"], damaged=row["damaged"], sightings=row["sightings"])
    return ReadAttemptResponse(
        source=Source(id=source_id, epoch=row["epoch"], choices=choices),
        result=result if row["complete"] else None,
        failure=row["failure"],
    )


def begin_epoch(folder: Path, source: Source) -> int:
    """Marks the source as not whole. The caller must be the only one at work on it."""
    earlier = latest_attempt(folder, source.id)
    check_choices(source, earlier)
    with transaction(folder, write=True) as database:
        # Erasures name an epoch, and after a restore they may be all that is left of it.
        erased = database.execute("SELECT max(epoch) FROM erasures WHERE recording = ?", (source.id,))
        source.epoch = max(earlier.source.epoch, erased.fetchone()[0] or 0) + 1
        note_source(database, source)
    return source.epoch


def source_of(database: sqlite3.Connection, id: str, *, epoch: int | None = None) -> Source:
    """As its latest attempt had it, unless another epoch is given."""
    row = database.execute("SELECT * FROM recordings WHERE id = ?", (id,)).fetchone()
    return Source(
        **{name: row[name] for name in ("id", "camera", "name")},
        start_time_ns=row["start_ns"],
        epoch=row["epoch"] if epoch is None else epoch,
        choices=json.loads(row["choices"]),
        live=bool(row["live"]),
    )


def note_source(database: sqlite3.Connection, source: Source) -> bool:
    """False if a later attempt at the recording has begun."""
    database.execute(
        "INSERT INTO recordings (id, camera, name, start_ns, choices, epoch, live) "
        "VALUES (?, ?, ?, ?, ?, ?, ?) "
        "ON CONFLICT (id) DO UPDATE SET name = excluded.name, start_ns = excluded.start_ns, "
        "choices = excluded.choices, epoch = excluded.epoch, complete = 0, undecodable = 0, failure = '' "
        "WHERE excluded.epoch > epoch AND NOT live",
        (
            *(source.id, source.camera, source.name, source.start_time_ns),
            *(json.dumps(dict(source.choices)), source.epoch, source.live),
        ),
    )
    (latest,) = database.execute("SELECT epoch FROM recordings WHERE id = ?", (source.id,)).fetchone()
    return source.live or source.epoch == int(latest)
