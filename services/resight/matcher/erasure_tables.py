"""What format 4 added for erasure. New galleries and the migration share these statements."""

ERASURE_TABLES = (
    """CREATE TABLE erasures (
        key TEXT PRIMARY KEY,
        recording TEXT NOT NULL,
        epoch INTEGER NOT NULL,
        sighting TEXT NOT NULL,  -- empty for a span of time
        first INTEGER NOT NULL,  -- these two bound what it can touch: frames, or nanoseconds of live video
        last INTEGER NOT NULL,
        erasure BLOB NOT NULL  -- resight.v1.Erasure
    )""",
    "CREATE INDEX erasures_by_recording ON erasures (recording, last, first)",
    "CREATE INDEX erasures_by_sighting ON erasures (sighting)",
    """CREATE TABLE duties (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        duty TEXT NOT NULL,
        subject TEXT NOT NULL,
        noted INTEGER NOT NULL DEFAULT (CAST(strftime('%s') AS INTEGER))
    )""",
    # Only what came through Kafka has a lane. These subjects are the keys that it has there.
    """CREATE TRIGGER sighting_left AFTER DELETE ON sightings WHEN old.lane != '' BEGIN
        INSERT INTO duties (duty, subject)
        VALUES ('bury', old.id || '/' || old.epoch || '/' || old.generation);
    END""",
    """CREATE TRIGGER path_left AFTER DELETE ON paths WHEN old.lane != '' BEGIN
        INSERT INTO duties (duty, subject) VALUES (
            'bury path', old.sighting || '/' || old.epoch || '/' || old.generation || '/path/' || old.revision
        );
    END""",
)
