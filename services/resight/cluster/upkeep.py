"""Keeps a shard's vectors in the cluster's spaces, a batch at a time between two reads of Kafka."""

import sqlite3
from collections.abc import Iterator
from itertools import chain

from resight.cluster.embedders import wanted_vectors
from resight.cluster.shard import Shard
from resight.matcher.vectors import conform, drop_gradually, fill_gradually


class Upkeep:
    """One rule serves a change of embedder, a matcher that missed one, and a rebuild from older records."""

    def __init__(self, shard: Shard) -> None:
        self._shard, self._embed = shard, shard.embedders.embed
        self._spaces = shard.embedders.loaded
        self._under_way: dict[int, Iterator[int]] = {}
        shard.settled.clear()

    def forget(self, partition: int) -> None:
        """It must be gone through again, once it has all that Kafka has."""
        self._shard.settled.pop(partition, None)
        self._under_way.pop(partition, None)

    def note_stored(self, partition: int, database: sqlite3.Connection, *, after: int) -> None:
        """A partition that answers searches never shows a sighting without its vectors."""
        if partition in self._shard.current_at:
            conform(database, wanted_vectors(self._spaces), self._embed, after=after)
        else:  # later records will replace many of these
            self.forget(partition)

    def step(self) -> bool:
        """False if there was nothing to do."""
        shard = self._shard
        if (spaces := shard.embedders.loaded) != self._spaces:
            self._spaces, self._under_way = spaces, {}
            shard.settled.clear()
        for partition in sorted(shard.current_at.keys() - shard.settled.keys()):
            if partition not in self._under_way:
                folder, wanted = shard.folder_of(partition), wanted_vectors(spaces)
                self._under_way[partition] = chain(
                    fill_gradually(folder, wanted, self._embed), drop_gradually(folder, wanted)
                )
            if next(self._under_way[partition], None) is not None:
                return True
            del self._under_way[partition]
            shard.settled[partition] = spaces
        return False
