"""What format 3 added for searching: all of it can be made again from the other tables.

New galleries and the migration share these statements, so a later format changes them by adding others.
"""

INDEX_TABLES = (
    "CREATE INDEX recordings_by_camera ON recordings (camera) WHERE NOT undecodable",
    "CREATE INDEX recordings_unfinished ON recordings (camera) WHERE NOT (complete OR live OR undecodable)",
    """CREATE TABLE tallies (
        kind TEXT NOT NULL,
        space TEXT NOT NULL,  -- empty for the count of sightings
        size INTEGER NOT NULL,
        PRIMARY KEY (kind, space)
    ) WITHOUT ROWID""",
    """CREATE TABLE changes (  -- to vectors, since the transaction began
        kind TEXT NOT NULL,
        space TEXT NOT NULL,
        sighting INTEGER NOT NULL,
        id TEXT NOT NULL,
        camera TEXT NOT NULL,
        grey INTEGER NOT NULL,
        added INTEGER NOT NULL  -- 1 or -1
    )""",
    """CREATE TABLE codebooks (
        name TEXT PRIMARY KEY,  -- random
        kind TEXT NOT NULL,
        space TEXT NOT NULL,
        trained_at INTEGER NOT NULL,  -- the number of vectors then
        next_block INTEGER,  -- to be coded; NULL once the index is whole
        codebook BLOB NOT NULL,
        UNIQUE (kind, space)
    )""",
    """CREATE TABLE blocks (
        version INTEGER PRIMARY KEY AUTOINCREMENT,
        codebook TEXT NOT NULL REFERENCES codebooks ON DELETE CASCADE,
        number INTEGER NOT NULL,
        entries BLOB NOT NULL,
        UNIQUE (codebook, number)
    )""",
    """CREATE TABLE cohorts (
        version INTEGER PRIMARY KEY AUTOINCREMENT,
        codebook TEXT NOT NULL REFERENCES codebooks ON DELETE CASCADE,
        camera TEXT NOT NULL,
        grey INTEGER NOT NULL,
        number INTEGER NOT NULL,
        last_id TEXT,  -- its members' highest, once it is full
        summary BLOB NOT NULL,
        members BLOB NOT NULL,
        UNIQUE (codebook, camera, grey)
    )""",
    """CREATE TRIGGER sighting_added AFTER INSERT ON sightings BEGIN
        INSERT INTO tallies VALUES (new.kind, '', 1) ON CONFLICT DO UPDATE SET size = size + 1;
    END""",
    """CREATE TRIGGER sighting_removed BEFORE DELETE ON sightings BEGIN
        DELETE FROM vectors WHERE sighting = old.key;  -- a cascade would come after the sighting has gone
        UPDATE tallies SET size = size - 1 WHERE (kind, space) = (old.kind, '');
    END""",
    """CREATE TRIGGER vector_added AFTER INSERT ON vectors BEGIN
        INSERT INTO changes SELECT kind, new.space, key, id, camera, grey, 1
        FROM sightings WHERE key = new.sighting;
    END""",
    """CREATE TRIGGER vector_removed AFTER DELETE ON vectors BEGIN
        INSERT INTO changes SELECT kind, old.space, key, id, camera, grey, -1
        FROM sightings WHERE key = old.sighting;
    END""",
    """CREATE TRIGGER vector_counted AFTER INSERT ON changes BEGIN
        INSERT INTO tallies VALUES (new.kind, new.space, new.added)
        ON CONFLICT DO UPDATE SET size = size + new.added;
    END""",
)
