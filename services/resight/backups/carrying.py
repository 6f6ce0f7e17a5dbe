"""Brings a backup's sightings into line with what has been decided about them since."""

import json
import sqlite3
from dataclasses import dataclass
from pathlib import Path

from resight.backups.archive import IDENTITY
from resight.backups.surviving import surviving_rows
from resight.errors import InputError
from resight.matcher.database import transaction
from resight.matcher.duties import owe
from resight.matcher.erasing import impose
from resight.matcher.expiry import expire
from resight.privacy.retention import Retention
from resight.privacy.traces import clear_traces
from resight.registry.gallery_store import GalleryStore
from resight.v1.topics_pb2 import Erasure
from resight.watching.watchlist import Watchlist

# Of the registry, these go with the rows: whose they are, and how far the watchlist has read them.
_OWN_SECTIONS = IDENTITY[0], "watching"


@dataclass(frozen=True)
class Carried:
    whole: bool  # if not, some decisions may be unknown
    masked: list[str]  # recordings that were emptied


def carry_over(folder: Path, draft: Path, watchlist: Watchlist) -> Carried:
    """From a gallery to an unpacked backup, and to the watchlist that will go with it."""
    registry = surviving_rows(folder, "SELECT * FROM registry")
    choices = surviving_rows(folder, "SELECT id, choices FROM recordings", lambda r: (r[0], json.loads(r[1])))
    erasures = surviving_rows(folder, "SELECT erasure FROM erasures", lambda row: Erasure.FromString(row[0]))
    duties = surviving_rows(folder, "SELECT duty, subject FROM duties")
    same = (*IDENTITY, GalleryStore(draft).get(*IDENTITY)) in registry.found
    if registry.whole and choices.found and not same:
        raise InputError(f"{folder} holds another gallery than the backup's; restore into a new folder.")
    with transaction(draft, write=True) as database:
        if same and registry.whole:  # so that a camera which was removed stays so
            database.execute("DELETE FROM registry WHERE section NOT IN (?, ?)", _OWN_SECTIONS)
        settings = [row for row in registry.found if row[0] not in _OWN_SECTIONS]
        database.executemany("REPLACE INTO registry VALUES (?, ?, ?)", settings)
        for duty in duties.found:  # of an erasure that was cut short
            owe(database, *duty)
        if impose(database, erasures.found, publish=False):
            owe(database, "rewrite")
    clear_traces(draft, watchlist, patience_seconds=0)  # while the blanked crops are still there to copy
    with transaction(draft, write=True) as database:
        masked = [name for each in choices.found if (name := _empty_if_masked_since(database, *each))]
    expire(draft, Retention(GalleryStore(draft)).horizon_ns())
    clear_traces(draft, watchlist, patience_seconds=0)
    return Carried(same and all(each.whole for each in (registry, choices, erasures, duties)), masked)


def _empty_if_masked_since(database: sqlite3.Connection, id: str, choices: dict[str, str]) -> str | None:
    """Returns the recording's name if so: the backup's pictures of it show what those masks hide."""
    row = database.execute("SELECT name, choices FROM recordings WHERE id = ?", (id,)).fetchone()
    if row is None or choices.get("masks") == json.loads(row["choices"]).get("masks"):
        return None
    for table in ("sightings", "paths"):
        database.execute(f"DELETE FROM {table} WHERE recording = ?", (id,))
    database.execute(
        "UPDATE recordings SET complete = 0, choices = ? WHERE id = ?", (json.dumps(choices), id)
    )
    owe(database, "rewrite")
    return str(row["name"])
