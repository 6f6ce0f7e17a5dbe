"""A stored index as one transaction sees it, in memory. Searches share one, as it never changes."""

import sqlite3
from dataclasses import dataclass

from resight.matcher.codebook import Codebook
from resight.matcher.coding import ENTRY
from resight.matcher.cohorts import Cohorts
from resight.matcher.segment import Segment

_TAPER = 8  # each segment is at least so many times the next, which keeps them few and rereading rare


@dataclass(frozen=True)
class Index:
    name: str  # its codebook's
    version: int
    cohorts: Cohorts
    segments: list[Segment]


def current_index(database: sqlite3.Connection, name: str, earlier: Index | None) -> Index:
    """Reads only what has changed since the earlier one."""
    (version,) = database.execute("SELECT coalesce(max(version), 0) FROM blocks").fetchone()
    if earlier is None or earlier.name != name or earlier.version > version:  # as when a backup is restored
        (stored,) = database.execute("SELECT codebook FROM codebooks WHERE name = ?", (name,)).fetchone()
        earlier = Index(name, 0, Cohorts.none(Codebook.from_bytes(stored)), [])
    if earlier.version == version:
        return earlier
    later = "FROM blocks WHERE version > ? AND +codebook = ?"  # the plus makes SQLite go by the version
    changed = dict(database.execute(f"SELECT number, length(entries) {later}", (earlier.version, name)))
    segments = [segment.without(set(changed)) for segment in earlier.segments]
    after, size = earlier.version, sum(changed.values()) // ENTRY.itemsize
    while segments and (
        len(segments[-1]) < _TAPER * size or any(2 * len(each) < len(each.keys) for each in segments)
    ):
        after, size = segments[-1].after, size + len(segments.pop())
    if size:
        blocks = database.execute(f"SELECT number, entries {later}", (after, name))
        segments.append(Segment.of(blocks, earlier.cohorts.codebook, after=after))
    return Index(name, version, earlier.cohorts.updated(database, name), segments)
