"""What must outlast a restore, read from a gallery whose files may be missing or damaged."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError

from resight.errors import ResightError
from resight.matcher.database import DATABASE, scrub, transaction

_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR  # the last, for a lost table


@dataclass(frozen=True)
class Rows:
    """Those before the first damage."""

    found: list[Any]
    whole: bool


def surviving_rows(folder: Path, query: str, parse: Callable[[sqlite3.Row], Any] = tuple) -> Rows:
    """A gallery that is only newer, busy or forbidden is not taken for a damaged one."""
    found: list[Any] = []
    if not _has_content(folder / DATABASE):
        return Rows(found, whole=False)
    try:
        with transaction(folder) as database:
            found.extend(map(parse, database.execute(query)))
        scrub(folder, rewrite=False, patience_seconds=0)  # the log will go before the file does
    except DecodeError, TypeError, ValueError:
        return Rows(found, whole=False)
    except ResightError as error:
        if not _is_damage(error.__cause__):
            raise
        return Rows(found, whole=False)
    return Rows(found, whole=True)


def is_sound(path: Path) -> bool:
    if not _has_content(path):
        return False
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if not _is_damage(error):
            raise ResightError(f"{path} cannot be used: {error}.") from error
        return False


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


def _is_damage(error: BaseException | None) -> bool:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)  # garbled text has none
    return isinstance(error, sqlite3.DatabaseError) and code & 0xFF in _DAMAGE
