"""Brings a gallery of an earlier format up to date. A step's SQL suits that format, and never changes."""

import sqlite3

from resight.likeness import is_grey
from resight.matcher.erasure_tables import ERASURE_TABLES
from resight.matcher.index_tables import INDEX_TABLES
from resight.pictures import decode_picture
from resight.v1.topics_pb2 import Tracklet

_KEPT = (
    "key, id, recording, epoch, revision, camera, kind, first_seen_ns, last_seen_ns, record, closed, lane, "
    "generation, sequence"
)
_FROM_1 = (
    """CREATE TABLE vectors (
        sighting INTEGER NOT NULL REFERENCES sightings ON DELETE CASCADE, space TEXT NOT NULL,
        vector BLOB NOT NULL, PRIMARY KEY (sighting, space)
    )""",
    "INSERT INTO vectors SELECT key, space, vector FROM sightings",
    """CREATE TABLE renewed (
        key INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
        recording TEXT NOT NULL REFERENCES recordings, epoch INTEGER NOT NULL, revision INTEGER NOT NULL,
        camera TEXT NOT NULL, kind TEXT NOT NULL, first_seen_ns INTEGER NOT NULL,
        last_seen_ns INTEGER NOT NULL, record BLOB NOT NULL, closed INTEGER NOT NULL, lane TEXT NOT NULL,
        generation INTEGER NOT NULL, sequence INTEGER NOT NULL, grey INTEGER NOT NULL
    )""",
    f"INSERT INTO renewed SELECT {_KEPT}, is_grey(tracklet) FROM sightings JOIN pictures ON sighting = key",
    "DROP TABLE sightings",
    "ALTER TABLE renewed RENAME TO sightings",
    "CREATE INDEX sightings_by_cohort ON sightings (kind, camera, grey, id)",
    "CREATE INDEX sightings_by_recording ON sightings (recording, first_seen_ns)",
    "CREATE INDEX sightings_by_camera ON sightings (camera, last_seen_ns)",
    "CREATE INDEX sightings_by_mark ON sightings (lane, sequence) WHERE lane != ''",
)
_FROM_2 = (
    *INDEX_TABLES,
    "INSERT INTO tallies SELECT kind, '', count(*) FROM sightings GROUP BY kind",
    "INSERT INTO tallies SELECT kind, space, count(*) FROM sightings JOIN vectors ON sighting = key "
    "GROUP BY kind, space",
)
_STEPS = {1: _FROM_1, 2: _FROM_2, 3: ERASURE_TABLES}


def migrate(database: sqlite3.Connection) -> None:
    """In one transaction. Foreign keys must be off, or dropping a table would empty those tied to it."""
    database.create_function(
        "is_grey", 1, lambda stored: is_grey(decode_picture(Tracklet.FromString(stored).views[0].crop_jpeg))
    )
    with database:
        database.execute("BEGIN IMMEDIATE")
        while (version := database.execute("PRAGMA user_version").fetchone()[0]) in _STEPS:
            for statement in (*_STEPS[version], f"PRAGMA user_version = {version + 1}"):
                database.execute(statement)
