"""What a change to the gallery leaves to be done outside its transaction.

A duty is stored with the change, and struck off once it is done, so a crash only delays it.
"""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from resight.matcher.database import transaction

Duty = Literal[
    "forget",  # a sighting's id, for the watchlist
    "recrop",  # the id of one that was blanked, whose crops the watchlist may have copied
    "truncate",  # the log
    "rewrite",  # the whole file
    # The rest matter only in a cluster.
    "publish",  # an erasure's key
    "bury",  # a sighting's key in Kafka, which may be out of use
    "bury path",
    "resend",  # a sighting's key, under which Kafka holds pictures that have since been blanked
    "resend open",  # the same, where Kafka's last open revision may not be the latest
    "end",  # a recording's id
    "checkpoint",  # a detector's may have held someone erased
]
KAFKA_DUTIES: tuple[Duty, ...] = ("publish", "bury", "bury path", "resend", "resend open", "end")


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
