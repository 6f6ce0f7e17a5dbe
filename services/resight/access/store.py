"""Where tokens and the audit trail are kept: Redis for a cluster, and otherwise a file in the gallery."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from resight.errors import InputError, ResightError

FORMAT_VERSION = 1
FILE = "access.sqlite"

_BUSY_SECONDS = 60
_TABLES = (
    "CREATE TABLE state (section TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (section, key))",
    "CREATE TABLE audit (position INTEGER PRIMARY KEY, entry TEXT NOT NULL)",  # JSON
)


class AccessStore(Protocol):
    """Values by section and key, as in `registry.store`, and lines that are only ever added to."""

    def items(self, section: str) -> dict[str, bytes]: ...

    def get(self, section: str, key: str) -> bytes | None: ...

    def swap(self, section: str, key: str, old: bytes | None, new: bytes | None) -> bool: ...

    def append(self, section: str, key: str, old: bytes | None, new: bytes, line: bytes) -> bool:
        """A `swap` that also adds the line, or does neither."""

    def lines(self, section: str, key: str) -> tuple[bytes | None, Iterable[bytes]]:
        """The value, and the lines as they stood with it."""


class ReadOnlyError(ResightError):
    """The user may not write to the gallery."""


class AccessFile:
    """Reading creates nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, folder / FILE

    def items(self, section: str) -> dict[str, bytes]:
        with self._transaction() as database:
            return dict(database.execute("SELECT key, value FROM state WHERE section = ?", (section,)))

    def get(self, section: str, key: str) -> bytes | None:
        with self._transaction() as database:
            return _get(database, section, key)

    def swap(self, section: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        with self._transaction(write=True) as database:
            return _swap(database, section, key, old, new)

    def append(self, section: str, key: str, old: bytes | None, new: bytes, line: bytes) -> bool:
        self._check_folder()
        with self._transaction(write=True) as database:
            if swapped := _swap(database, section, key, old, new):
                database.execute("INSERT INTO audit (entry) VALUES (?)", (line.decode(),))
            return swapped

    def lines(self, section: str, key: str) -> tuple[bytes | None, Iterable[bytes]]:
        self._check_folder()
        with self._transaction() as database:
            rows = database.execute("SELECT CAST(entry AS BLOB) FROM audit ORDER BY position")
            return _get(database, section, key), [line for (line,) in rows]

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        if write:
            self._prepare()
        address = self._path if self._path.exists() and (write or self._path.stat().st_size) else ":memory:"
        try:
            with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS)) as database, database:
                if write:  # making and deleting a journal would cost more than the rest
                    database.execute("PRAGMA journal_mode = PERSIST")
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise ResightError(f"{self._path} has format {version}, from a newer Resight; upgrade.")
                if not version:
                    for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
                        database.execute(statement)
                yield database
        except sqlite3.DatabaseError as error:
            raise ResightError(f"{self._path} cannot be used: {error}.") from error

    def _check_folder(self) -> None:
        """A mistyped name must neither start a trail, nor pass for an intact one."""
        if not self._folder.is_dir():
            raise InputError(f"There is no gallery at {self._folder}.")

    def _prepare(self) -> None:
        if self._folder.is_file():
            raise ResightError(f"{self._folder} is a file; a gallery is a folder.")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not os.access(self._folder, os.W_OK):
            raise ReadOnlyError(f"The gallery {self._folder} cannot be written to.")
        if not self._path.exists():
            self._path.touch(0o600)  # the folder may be one that others can read


def _get(database: sqlite3.Connection, section: str, key: str) -> bytes | None:
    query = "SELECT CAST(value AS BLOB) FROM state WHERE (section, key) = (?, ?)"
    row = database.execute(query, (section, key)).fetchone()
    return row[0] if row else None


def _swap(database: sqlite3.Connection, section: str, key: str, old: bytes | None, new: bytes | None) -> bool:
    if _get(database, section, key) != old:
        return False
    if new is None:
        database.execute("DELETE FROM state WHERE (section, key) = (?, ?)", (section, key))
    else:
        database.execute("REPLACE INTO state VALUES (?, ?, ?)", (section, key, new))
    return True
