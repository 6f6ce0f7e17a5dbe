"""Where tokens and the audit trail are kept: Redis for a cluster, and otherwise a file in the gallery."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

from resight.errors import InputError
from resight.registry.state_file import State, StateFile

FILE = "access.sqlite"


class AccessStore(State, Protocol):
    """It also has lines that are only ever added to."""

    def append(self, section: str, key: str, old: bytes | None, new: bytes, line: bytes) -> bool:
        """A `swap` that also adds the line, or does neither."""

    def lines(self, section: str, key: str) -> tuple[bytes | None, Iterable[bytes]]:
        """The value, and the lines as they stood with it."""


class AccessFile(StateFile):
    _TABLES = (*StateFile._TABLES, "CREATE TABLE audit (position INTEGER PRIMARY KEY, entry TEXT NOT NULL)")
    _SETTINGS = "PRAGMA journal_mode = PERSIST"  # making and deleting a journal would cost more than the rest

    def __init__(self, folder: Path) -> None:
        super().__init__(folder / FILE)

    def append(self, section: str, key: str, old: bytes | None, new: bytes, line: bytes) -> bool:
        self._check_folder()
        with self._transaction(write=True) as database:
            if unchanged := self._get(database, section, key) == old:
                self._write(database, {(section, key): new})
                database.execute("INSERT INTO audit (entry) VALUES (?)", (line.decode(),))
            return unchanged

    def lines(self, section: str, key: str) -> tuple[bytes | None, Iterable[bytes]]:
        self._check_folder()
        with self._transaction() as database:
            rows = database.execute("SELECT CAST(entry AS BLOB) FROM audit ORDER BY position")
            return self._get(database, section, key), [line for (line,) in rows]

    def _check_folder(self) -> None:
        """A mistyped name must neither start a trail, nor pass for an intact one."""
        if not self._folder.is_dir():
            raise InputError(f"There is no gallery at {self._folder}.")
