"""What a change to the gallery leaves to be done outside its transaction.

A duty is stored with the change, and struck off once it is done, so a crash only delays it.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from resight.matcher.database import scrub, transaction

Duty = Literal[
    "forget",  # a sighting's id, for the watchlist
    "truncate",  # the log
    "rewrite",  # the whole file
    # The rest matter only in a cluster.
    "publish",  # an erasure's key
    "bury",  # a sighting's key in Kafka, which may be out of use
    "bury path",
    "resend",  # a sighting's key, under which Kafka may hold something else than the gallery does
    "end",  # a recording's id
    "checkpoint",  # a detector's may have held someone erased
]
CLUSTER_DUTIES: tuple[Duty, ...] = ("publish", "bury", "bury path", "resend", "end", "checkpoint")


def owe(database: sqlite3.Connection, duty: Duty, subject: str = "") -> None:
    database.execute("INSERT INTO duties (duty, subject) VALUES (?, ?)", (duty, subject))


def kafka_key(sighting_id: str, epoch: int, generation: int) -> str:
    return f"{sighting_id}/{epoch}/{generation}"


@contextmanager
def doing(folder: Path, *duties: Duty, age_seconds: float = 0) -> Iterator[dict[Duty, set[str]]]:
    """Yields the subjects of those that are owed, and strikes them off unless the block fails."""
    owed: dict[Duty, set[str]] = {}
    with transaction(folder) as database:
        rows = database.execute(
            "SELECT number, duty, subject FROM duties "
            "WHERE duty IN (SELECT value FROM json_each(?)) AND (? OR noted < ?)",
            (json.dumps(duties), not age_seconds, time.time() - age_seconds - 1),  # `noted` is rounded down
        ).fetchall()
    for _, duty, subject in rows:
        owed.setdefault(duty, set()).add(subject)
    yield owed
    if rows:
        with transaction(folder, write=True, create=False) as database:
            database.executemany("DELETE FROM duties WHERE number = ?", [row[:1] for row in rows])


def clear_traces(folder: Path, forget: Callable[[Collection[str]], None], *, patience_seconds: float) -> None:
    """Of whatever has been erased or has expired, in the watchlist and in the gallery's files."""
    with doing(folder, "forget") as owed:
        if owed:
            forget(owed["forget"])
    with doing(folder, "rewrite", "truncate") as owed:
        if owed:
            scrub(
                folder, rewrite=False, patience_seconds=patience_seconds
            )  # no use rewriting until this works
        if "rewrite" in owed:
            scrub(folder, rewrite=True, patience_seconds=patience_seconds)
