"""Keeps the stored index in step with the vectors, inside the transaction that changes them.

So a crash cannot part the two, and a sighting's code is overwritten along with its vector.
"""

import json
import secrets
import sqlite3
from collections.abc import Iterable

import numpy as np

from resight import likeness
from resight.matcher.codebook import CODE_BYTES, Codebook
from resight.matcher.cohorts import condense

BLOCK_KEYS = 1024
ENTRY = np.dtype(
    [("key", "<i8"), ("first", "<i8"), ("last", "<i8"), ("cohort", "<i4"), ("code", "u1", CODE_BYTES)]
)
SMALLEST = 4096  # vectors of one kind and space; fewer have no index

_GROWTH, _SETTLED = 4, 32768  # it is trained again each time the gallery grows so, until it is that large
_SAMPLE = 16384
_BLOCKS_AT_ONCE = 128  # while it is being built; other writers wait for the transaction
_JOINED = "FROM sightings CROSS JOIN vectors ON sighting = key AND space = :space WHERE kind = :kind"


def tally(database: sqlite3.Connection, kind: str, space: str = "") -> int:
    """The vectors of a kind in a space. Without a space, its sightings."""
    row = database.execute("SELECT size FROM tallies WHERE (kind, space) = (?, ?)", (kind, space)).fetchone()
    return int(row[0]) if row else 0


def catch_up(database: sqlite3.Connection) -> None:
    for kind, space, grown in database.execute(
        "SELECT kind, space, max(added) FROM changes GROUP BY kind, space "
        "UNION SELECT kind, space, 0 FROM codebooks WHERE next_block IS NOT NULL"
    ).fetchall():
        size, which = tally(database, kind, space), {"kind": kind, "space": space}
        find = "SELECT * FROM codebooks WHERE (kind, space) = (:kind, :space)"
        stored = database.execute(find, which).fetchone()
        outgrown = stored is None or stored["trained_at"] < min(_SETTLED, size // _GROWTH + 1)
        if size < SMALLEST // 2 or (grown and outgrown and size >= SMALLEST):
            start_afresh(database, kind, space)
            stored = database.execute(find, which).fetchone()
        if stored:
            _Coder(database, stored).catch_up()
        database.execute("DELETE FROM changes WHERE (kind, space) = (:kind, :space)", which)


def start_afresh(database: sqlite3.Connection, kind: str, space: str) -> None:
    """Drops the index. If there are enough vectors, this transaction and the next ones build another."""
    which = {"kind": kind, "space": space}
    database.execute("DELETE FROM codebooks WHERE (kind, space) = (:kind, :space)", which)
    if (size := tally(database, kind, space)) >= SMALLEST:
        sample = database.execute(
            f"SELECT vector {_JOINED} AND key IN (SELECT key {_JOINED} ORDER BY id LIMIT {_SAMPLE})", which
        )
        codebook = Codebook.train(stacked([vector for (vector,) in sample]))
        database.execute(
            "INSERT INTO codebooks VALUES (?, ?, ?, ?, 0, ?)",
            (secrets.token_hex(8), kind, space, size, codebook.to_bytes()),
        )


def stacked(vectors: list[bytes]) -> likeness.Floats:
    return np.frombuffer(b"".join(vectors), "<f4").reshape(len(vectors), -1 if vectors else 0)


class _Coder:
    def __init__(self, database: sqlite3.Connection, stored: sqlite3.Row) -> None:
        self._database, self._codebook = database, Codebook.from_bytes(stored["codebook"])
        self._which = {name: stored[name] for name in ("name", "kind", "space")}
        self._next_block: int | None = stored["next_block"]
        self._numbers: dict[tuple[str, int], int] = {}

    def catch_up(self) -> None:
        changed = "FROM changes WHERE (kind, space) = (:kind, :space)"
        for number, keys in self._run(
            f"SELECT sighting / {BLOCK_KEYS} AS number, json_group_array(sighting) {changed} "
            "AND (:next IS NULL OR number < :next) GROUP BY number",
            next=self._next_block,
        ):
            self._recode(number, json.loads(keys))
        if self._next_block is not None:
            self._build(self._next_block)
            return
        for camera, grey in self._run(
            f"SELECT camera, grey FROM (SELECT camera, grey, min(id) AS id {changed} GROUP BY camera, grey) "
            "JOIN cohorts USING (camera, grey) WHERE codebook = :name AND (last_id IS NULL OR id <= last_id)"
        ):
            self._condense(camera, grey)

    def _build(self, number: int) -> None:
        following = f"SELECT min(key) / {BLOCK_KEYS} FROM sightings WHERE key >= :number * {BLOCK_KEYS}"
        for _ in range(_BLOCKS_AT_ONCE):
            ((number,),) = self._run(following, number=number)
            if number is None:
                for camera, grey in self._run("SELECT camera, grey FROM cohorts WHERE codebook = :name"):
                    self._condense(camera, grey)
                break
            self._recode(number, range(number * BLOCK_KEYS, (number + 1) * BLOCK_KEYS))
            number += 1
        self._run("UPDATE codebooks SET next_block = :number WHERE name = :name", number=number)

    def _recode(self, number: int, keys: Iterable[int]) -> None:
        """A block that is left empty stays, so that those who have read it learn of the change."""
        keys = sorted(set(keys))
        stored = self._run("SELECT entries FROM blocks WHERE (codebook, number) = (:name, :n)", n=number)
        old = np.frombuffer(stored[0][0] if stored else b"", ENTRY)
        rows = self._run(
            "SELECT sighting, first_seen_ns, last_seen_ns, camera, grey, vector FROM json_each(:keys) "
            "CROSS JOIN vectors ON (sighting, space) = (value, :space) "
            "CROSS JOIN sightings ON sightings.key = sighting WHERE kind = :kind",
            keys=json.dumps(keys),
        )
        new = np.zeros(len(rows), ENTRY)
        if rows:
            new["key"], new["first"], new["last"], cameras, greys, vectors = zip(*rows, strict=True)
            new["cohort"] = [*map(self._number_of, cameras, greys, strict=True)]
            new["code"] = self._codebook.encode(stacked(list(vectors)))
        entries = np.concatenate([old[~np.isin(old["key"], keys)], new])
        self._run("REPLACE INTO blocks VALUES (NULL, :name, :n, :all)", n=number, all=entries.tobytes())

    def _number_of(self, camera: str, grey: int) -> int:
        """A new cohort is condensed before the index is next read."""
        if (camera, grey) not in self._numbers:
            find = "SELECT number FROM cohorts WHERE (codebook, camera, grey) = (:name, :camera, :grey)"
            add = (
                "INSERT INTO cohorts SELECT NULL, :name, :camera, :grey, count(*), NULL, x'', x'' "
                "FROM cohorts WHERE codebook = :name RETURNING number"
            )
            rows = self._run(find, camera=camera, grey=grey) or self._run(add, camera=camera, grey=grey)
            self._numbers[camera, grey] = rows[0][0]
        return self._numbers[camera, grey]

    def _condense(self, camera: str, grey: int) -> None:
        rows = self._run(
            f"SELECT id, vector {_JOINED} AND (camera, grey) = (:camera, :grey) ORDER BY id LIMIT :size",
            camera=camera,
            grey=grey,
            size=likeness.COHORT,
        )
        last_id = rows[-1]["id"] if len(rows) == likeness.COHORT else None
        self._database.execute(
            "REPLACE INTO cohorts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(self._which["name"], camera, grey, self._number_of(camera, grey), last_id),
                *condense(stacked([row["vector"] for row in rows]), self._codebook),
            ),
        )

    def _run(self, statement: str, **values: object) -> list[sqlite3.Row]:
        return self._database.execute(statement, self._which | values).fetchall()
