"""A sighting has a vector in its kind's space and, while the embedder changes, another in the coming one."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from resight.matcher.coding import start_afresh
from resight.matcher.database import transaction
from resight.v1.topics_pb2 import Tracklet
from resight.v1.types_pb2 import Embedding

Wanted = Collection[tuple[str, str]]  # pairs of a kind and a space
Embed = Callable[[str, Sequence[Tracklet]], Sequence[Embedding]]  # in the space that it is given

BATCH = 16  # sightings embedded between two commits

_DROPPED_AT_ONCE = 4096
_UNWANTED = "kind || '/' || space NOT IN (SELECT value FROM json_each(?))"
_LACKING = "kind = ? AND NOT EXISTS (SELECT 1 FROM vectors WHERE sighting = key AND space = ?)"


def store_vector(database: sqlite3.Connection, key: int, embedding: Embedding) -> None:
    """Does nothing if the sighting has been revised or removed meanwhile: a key is never used again."""
    database.execute(
        "INSERT OR IGNORE INTO vectors SELECT key, ?, ? FROM sightings WHERE key = ?",
        (embedding.space, np.array(embedding.vector, "<f4").tobytes(), key),
    )


def last_key(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT coalesce(max(key), 0) FROM sightings").fetchone()[0])


def count_embedded(folder: Path, wanted: Wanted) -> tuple[int, int]:
    """How many of the wanted vectors there are, and how many there should be."""
    lacking = total = 0
    with transaction(folder) as database:
        for kind, space in wanted:
            counts = database.execute(
                f"SELECT count(*) FILTER (WHERE {_LACKING}), count(*) FROM sightings WHERE kind = ?",
                (kind, space, kind),
            ).fetchone()
            lacking, total = lacking + counts[0], total + counts[1]
    return total - lacking, total


def fill_now(database: sqlite3.Connection, wanted: Wanted, embed: Embed, *, after: int = 0) -> None:
    """Gives the sightings past a key their wanted vectors, within the caller's transaction."""
    for kind, space in wanted:
        reached = after
        while tracklets := _lacking(database, kind, space, reached):
            for key, embedding in zip(tracklets, embed(space, [*tracklets.values()]), strict=True):
                store_vector(database, key, embedding)
            reached = max(tracklets)


def conform(database: sqlite3.Connection, wanted: Wanted, embed: Embed, *, after: int) -> None:
    """Leaves the sightings just stored with the wanted vectors alone, whichever embedder sent them."""
    fill_now(database, wanted, embed, after=after)
    _drop_unwanted(database, wanted, after + 1, limit=-1)


def fill_gradually(folder: Path, wanted: Wanted, embed: Embed) -> Iterator[int]:
    """One pass, which holds no lock while it embeds. Yields the size of each batch once it is stored."""
    for kind, space in wanted:
        reached, more = 0, True
        while more:
            with transaction(folder) as database:
                tracklets = _lacking(database, kind, space, reached)
            if not tracklets:
                break
            embeddings = embed(space, [*tracklets.values()])
            with transaction(folder, write=True, create=False) as database:
                for key, embedding in zip(tracklets, embeddings, strict=True):
                    store_vector(database, key, embedding)
            reached, more = max(tracklets), len(tracklets) == BATCH
            yield len(tracklets)


def drop_gradually(folder: Path, wanted: Wanted) -> Iterator[int]:
    """Removes every other vector, in short transactions. Yields how many each removed."""
    reached = 0
    while True:
        with transaction(folder, write=True, create=False) as database:
            # Their indexes go first, or every batch would be spent on keeping those up to date.
            database.execute(f"DELETE FROM codebooks WHERE {_UNWANTED}", (_listed(wanted),))
            keys = _drop_unwanted(database, wanted, reached, limit=_DROPPED_AT_ONCE)
        if not keys:
            return
        reached = max(keys)
        yield len(keys)


def rebuild_index(folder: Path, wanted: Wanted) -> Iterator[None]:
    """Yields between its transactions. Until it ends, searches read every vector."""
    with transaction(folder, write=True, create=False) as database:
        for kind, space in wanted:
            start_afresh(database, kind, space)
    building = True
    while building:
        yield
        with transaction(folder, write=True, create=False) as database:  # each one codes some more
            building = database.execute("SELECT 1 FROM codebooks WHERE next_block IS NOT NULL").fetchone()


def _listed(wanted: Wanted) -> str:
    return json.dumps([f"{kind}/{space}" for kind, space in wanted])


def _lacking(database: sqlite3.Connection, kind: str, space: str, after: int) -> dict[int, Tracklet]:
    rows = database.execute(
        "SELECT key, (SELECT tracklet FROM pictures WHERE sighting = key) FROM sightings "
        f"WHERE key > ? AND {_LACKING} ORDER BY key LIMIT ?",
        (after, kind, space, BATCH),
    )
    return {key: Tracklet.FromString(pictures) for key, pictures in rows}


def _drop_unwanted(database: sqlite3.Connection, wanted: Wanted, first: int, *, limit: int) -> list[int]:
    rows = database.execute(
        "DELETE FROM vectors WHERE rowid IN (SELECT vectors.rowid FROM vectors "
        "JOIN sightings ON key = sighting WHERE sighting >= ? "
        f"AND {_UNWANTED} ORDER BY sighting LIMIT ?) RETURNING sighting",
        (first, _listed(wanted), limit),
    )
    return [key for (key,) in rows]
