"""The gallery's SQLite file: its format, and transactions on it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from resight.errors import ResightError
from resight.matcher.erasure_tables import ERASURE_TABLES
from resight.matcher.index_tables import INDEX_TABLES

FORMAT_VERSION = 4
DATABASE = "gallery.sqlite"
RECORDINGS = (
    "SELECT *, (SELECT count(*) FROM sightings WHERE recording = recordings.id) AS sightings FROM recordings"
)

_APPLICATION_ID = int.from_bytes(b"Rsgt")
_BUSY_SECONDS = 60
_PAUSE_MS = 200  # writers wait while the log's truncation does
_TABLES = (
    "CREATE TABLE spaces (kind TEXT PRIMARY KEY, fingerprint TEXT NOT NULL)",
    """CREATE TABLE recordings (
        id TEXT PRIMARY KEY,
        camera TEXT NOT NULL,
        name TEXT NOT NULL,
        start_ns INTEGER NOT NULL,
        choices TEXT NOT NULL,  -- JSON
        epoch INTEGER NOT NULL,
        complete INTEGER NOT NULL DEFAULT 0,
        frames INTEGER NOT NULL DEFAULT 0,
        damaged INTEGER NOT NULL DEFAULT 0,
        failure TEXT NOT NULL DEFAULT '',
        undecodable INTEGER NOT NULL DEFAULT 0,  -- if so, only its sender hears of it
        live INTEGER NOT NULL DEFAULT 0
    )""",
    """CREATE TABLE sightings (
        key INTEGER PRIMARY KEY AUTOINCREMENT,  -- each revision has a higher one
        id TEXT NOT NULL UNIQUE,
        recording TEXT NOT NULL REFERENCES recordings,
        epoch INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        camera TEXT NOT NULL,
        kind TEXT NOT NULL,
        first_seen_ns INTEGER NOT NULL,
        last_seen_ns INTEGER NOT NULL,
        record BLOB NOT NULL,  -- resight.v1.SightingRecord
        closed INTEGER NOT NULL,
        lane TEXT NOT NULL,  -- these three are a resight.v1.Mark
        generation INTEGER NOT NULL,
        sequence INTEGER NOT NULL,
        grey INTEGER NOT NULL  -- its best view has no colour
    )""",
    "CREATE INDEX sightings_by_cohort ON sightings (kind, camera, grey, id)",
    "CREATE INDEX sightings_by_recording ON sightings (recording, first_seen_ns)",
    "CREATE INDEX sightings_by_camera ON sightings (camera, last_seen_ns)",
    """CREATE TABLE vectors (
        sighting INTEGER NOT NULL REFERENCES sightings ON DELETE CASCADE,
        space TEXT NOT NULL,
        vector BLOB NOT NULL,  -- little-endian float32
        PRIMARY KEY (sighting, space)
    )""",
    """CREATE TABLE pictures (
        sighting INTEGER PRIMARY KEY REFERENCES sightings ON DELETE CASCADE,
        tracklet BLOB NOT NULL  -- resight.v1.Tracklet: the latest revision, without its path
    )""",
    """CREATE TABLE paths (
        sighting TEXT NOT NULL,  -- its id: from a compacted topic, a path arrives before its sighting
        epoch INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        recording TEXT NOT NULL REFERENCES recordings,
        lane TEXT NOT NULL,
        generation INTEGER NOT NULL,
        sequence INTEGER NOT NULL,
        stretch BLOB NOT NULL,  -- resight.v1.Tracklet: one revision's path alone
        PRIMARY KEY (sighting, epoch, revision)
    )""",
    "CREATE INDEX paths_by_recording ON paths (recording, epoch)",
    "CREATE INDEX paths_by_mark ON paths (lane, sequence) WHERE lane != ''",
    "CREATE INDEX sightings_by_mark ON sightings (lane, sequence) WHERE lane != ''",
    """CREATE TABLE rewinds (
        lane TEXT NOT NULL,
        generation INTEGER NOT NULL,
        sequence INTEGER NOT NULL,
        PRIMARY KEY (lane, generation)
    )""",
    """CREATE TABLE registry (  -- cameras, masks, retention; in a cluster, how far Kafka has been read
        section TEXT NOT NULL,
        key TEXT NOT NULL,
        value BLOB NOT NULL,
        PRIMARY KEY (section, key)
    )""",
    *INDEX_TABLES,
    *ERASURE_TABLES,
)


def check_folder(folder: Path, *, make: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise ResightError(f"{folder} is a file; a gallery is a folder.")
    if make:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def transaction(folder: Path, *, write: bool = False, create: bool = True) -> Iterator[sqlite3.Connection]:
    """Each has its own connection, so any thread or process may take one. Reading creates nothing.

    A write ends by bringing the index up to date with whatever it did to sightings and vectors.
    Without `create`, a write to a gallery that is not there is forgotten.
    """
    path = folder / DATABASE
    check_folder(folder, make=write and create)
    if write and create and not path.exists():
        _create(path)
    try:
        stored = path.exists()
        address = path.absolute().as_uri() if stored else ":memory:"
        if stored and not os.access(folder, os.W_OK) and not Path(f"{path}-wal").exists():
            address += "?immutable=1"  # nobody is writing, and SQLite could not make its side files here
        # A generator may be resumed by another thread than the one that started it.
        opened = sqlite3.connect(address, timeout=_BUSY_SECONDS, check_same_thread=False, uri=True)
        with closing(opened) as database, database:
            database.row_factory = sqlite3.Row
            if not stored:
                _lay_out(database)
            _check_format(database, folder)
            database.execute("PRAGMA foreign_keys = ON")
            if write:  # or freed pages and temporary files would keep copies of old codes and vectors
                database.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
            if write:
                from resight.matcher.coding import catch_up

                catch_up(database)
    except sqlite3.DatabaseError as error:
        # Even a reader needs a small side file, and SQLite calls the lack of room for it an I/O error.
        full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_IOERR_SHMSIZE
        reason = "its disk is full" if full else error
        raise ResightError(f"The gallery {folder} cannot be used: {reason}.") from error


def scrub(folder: Path, *, rewrite: bool, patience_seconds: float) -> None:
    """Empties the log, which holds earlier versions of pages.

    Only a `rewrite` of the whole file also clears the fragments that rows can leave as they change pages.
    """
    deadline = time.monotonic() + patience_seconds
    address = f"{(folder / DATABASE).absolute().as_uri()}?mode=rw"
    try:
        with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS, uri=True)) as database:
            if rewrite:
                database.execute("VACUUM")
            database.execute(f"PRAGMA busy_timeout = {_PAUSE_MS}")
            while database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise sqlite3.OperationalError("a long read, such as an export, is under way")
                time.sleep(_PAUSE_MS / 1000)
    except sqlite3.DatabaseError as error:
        raise ResightError(
            f"What was removed cannot be found any more, but has not yet left the files of {folder}: "
            f"{error}. That is tried again whenever the gallery is used."
        ) from error


def copy_database(path: Path, copy: Path) -> None:
    """As of one moment. Unlike a copy of its pages, this leaves out every fragment of what was removed."""
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as database:
            database.execute("VACUUM INTO CAST(? AS TEXT)", (bytes(copy.absolute()),))
        if path.name == DATABASE:
            with closing(sqlite3.connect(copy)) as database:
                database.execute("PRAGMA journal_mode = WAL")
    except sqlite3.DatabaseError as error:
        raise ResightError(f"{path} cannot be copied: {error}.") from error


def _create(path: Path) -> None:
    from filelock import FileLock

    from resight.atomic import atomically

    with FileLock(path.parent / "locks" / "create"):
        if not path.exists():
            with atomically(path) as draft:
                draft.touch(0o600)  # the folder may be one that others can read
                with closing(sqlite3.connect(draft)) as database:
                    database.execute("PRAGMA journal_mode = WAL")
                    _lay_out(database)


def _lay_out(database: sqlite3.Connection) -> None:
    marks = (f"PRAGMA application_id = {_APPLICATION_ID}", f"PRAGMA user_version = {FORMAT_VERSION}")
    database.executescript(";".join(("BEGIN", *marks, *_TABLES, "COMMIT")))


def _check_format(database: sqlite3.Connection, folder: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise ResightError(f"{folder / DATABASE} is not a Resight gallery.")
    version = database.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT_VERSION:
        raise ResightError(
            f"The gallery {folder} has format {version}, from a newer Resight; this one reads up to "
            f"{FORMAT_VERSION}, so upgrade it."
        )
    if version < FORMAT_VERSION:
        from resight.matcher.migrations import migrate

        if not os.access(folder, os.W_OK):
            raise ResightError(
                f"The gallery {folder} has format {version} and cannot be written to, so it cannot be "
                "brought up to date; open a copy of it."
            )
        migrate(database)
