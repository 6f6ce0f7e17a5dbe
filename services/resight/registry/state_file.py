"""Values by section and key, in a small SQLite file of its own in a gallery's folder."""

import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Protocol

from resight.errors import ResightError
from resight.matcher.database import check_folder

FORMAT_VERSION = 1

Writes = Mapping[tuple[str, str], bytes | None]  # by section and key; None removes a value

_BUSY_SECONDS = 60


class State(Protocol):
    """Redis keeps a cluster's."""

    def items(self, section: str) -> dict[str, bytes]: ...

    def get(self, section: str, key: str) -> bytes | None: ...

    def get_many(self, section: str, keys: Sequence[str]) -> dict[str, bytes]:
        """Those that have a value."""

    def swap(self, section: str, key: str, old: bytes | None, new: bytes | None) -> bool: ...

    def write_if(self, section: str, key: str, expected: bytes | None, writes: Writes) -> bool:
        """All of the writes if the value is as expected, and otherwise none."""

    def scrub(self) -> None:
        """Leaves no byte of any removed value in the store's files."""


class ReadOnlyError(ResightError):
    """The user may not write to the gallery."""


class StateFile:
    """Reading creates nothing."""

    _TABLES: tuple[str, ...] = (
        "CREATE TABLE state (section TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (section, key))",
    )
    _SETTINGS = "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY"  # for writing

    def __init__(self, path: Path) -> None:
        self._folder, self._path = path.parent, path

    def sections(self) -> list[str]:
        with self._transaction() as database:
            return [section for (section,) in database.execute("SELECT DISTINCT section FROM state")]

    def items(self, section: str) -> dict[str, bytes]:
        with self._transaction() as database:
            return dict(database.execute("SELECT key, value FROM state WHERE section = ?", (section,)))

    def get(self, section: str, key: str) -> bytes | None:
        with self._transaction() as database:
            return self._get(database, section, key)

    def get_many(self, section: str, keys: Sequence[str]) -> dict[str, bytes]:
        query = "SELECT key, value FROM state WHERE section = ? AND key IN (SELECT value FROM json_each(?))"
        with self._transaction() as database:
            return dict(database.execute(query, (section, json.dumps(keys))))

    def swap(self, section: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        return self.write_if(section, key, old, {(section, key): new})

    def write_if(self, section: str, key: str, expected: bytes | None, writes: Writes) -> bool:
        with self._transaction(write=True) as database:
            if unchanged := self._get(database, section, key) == expected:
                self._write(database, writes)
            return unchanged

    def scrub(self) -> None:
        """`secure_delete` alone can miss the copies that rows leave behind as they move between pages."""
        if self._path.exists():
            with self._transaction(write=True) as database:
                database.commit()
                database.execute("VACUUM")

    @staticmethod
    def _get(database: sqlite3.Connection, section: str, key: str) -> bytes | None:
        query = "SELECT CAST(value AS BLOB) FROM state WHERE (section, key) = (?, ?)"
        row = database.execute(query, (section, key)).fetchone()
        return row[0] if row else None

    @staticmethod
    def _write(database: sqlite3.Connection, writes: Writes) -> None:
        for place, value in writes.items():
            if value is None:
                database.execute("DELETE FROM state WHERE (section, key) = (?, ?)", place)
            else:
                database.execute("REPLACE INTO state VALUES (?, ?, ?)", (*place, value))

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[sqlite3.Connection]:
        if write:
            self._prepare()
        address = self._path if self._path.exists() and (write or self._path.stat().st_size) else ":memory:"
        try:
            with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS)) as database, database:
                if write:
                    database.executescript(self._SETTINGS)
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise ResightError(f"{self._path} has format {version}, from a newer Resight; upgrade.")
                if not version:
                    for statement in (*self._TABLES, f"PRAGMA user_version = {FORMAT_VERSION}"):
                        database.execute(statement)
                yield database
        except sqlite3.DatabaseError as error:
            raise ResightError(f"{self._path} cannot be used: {error}.") from error

    def _prepare(self) -> None:
        check_folder(self._folder, make=True)
        if not os.access(self._folder, os.W_OK):
            raise ReadOnlyError(f"The gallery {self._folder} cannot be written to.")
        if not self._path.exists():
            self._path.touch(0o600)  # the folder may be one that others can read
