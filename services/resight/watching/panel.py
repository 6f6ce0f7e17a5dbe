"""The entries of one kind, side by side in memory, scored as a search for each of them would be."""

import math
import sqlite3
import time
from dataclasses import dataclass

import numpy as np

from resight import likeness
from resight.inference.bundle import Manifest
from resight.likeness import Floats, Ordinary, Strangers
from resight.matcher.coding import stacked
from resight.vocabulary import Kind
from resight.watching.stored import Entry

_COHORT = (
    "FROM sightings CROSS JOIN vectors ON sighting = key AND space = ? "
    "WHERE (kind, camera, grey) = (?, ?, ?) ORDER BY id LIMIT ?"
)
# A cohort is measured again when it has grown so many times, or after so long.
_GROWTH, _STALE_SECONDS = 1.25, 900


@dataclass
class _Measured:
    size: int
    at: float
    scales: Floats  # a mean and a deviation for each entry; NaN for those that came later


class Panel:
    def __init__(self, kind: Kind, manifest: Manifest) -> None:
        self.kind, self.manifest = kind, manifest
        self.entries: list[Entry] = []
        self._vectors = stacked([])
        self._averaged = np.zeros(0, bool)
        self._cohorts: dict[tuple[str, bool], _Measured] = {}

    def update(self, entries: list[Entry], vectors: list[bytes]) -> None:
        """Keeps what is known of the entries that stay."""
        places = {entry.id: place for place, entry in enumerate(self.entries)}
        earlier = np.array([places.get(entry.id, -1) for entry in entries], int)
        for measured in self._cohorts.values():
            measured.scales = np.vstack([measured.scales, _unknown(1)])[earlier]
        self.entries, self._vectors = entries, stacked(vectors)
        self._averaged = np.array([entry.averaged for entry in entries], bool)

    def scores(self, database: sqlite3.Connection, camera: str, grey: bool, vector: Floats) -> Floats:
        # Unlike `@`, vecdot wakes no other thread, which would take a core from indexing.
        cosines = np.asarray(np.vecdot(self._vectors, vector))
        strangers = self.manifest.strangers.get(self.kind)
        return self._ordinary(database, camera, grey, strangers).scores(cosines) if strangers else cosines

    def _ordinary(
        self, database: sqlite3.Connection, camera: str, grey: bool, strangers: Strangers
    ) -> Ordinary:
        group, now = (self.manifest.fingerprint, self.kind, camera, grey, likeness.COHORT), time.monotonic()
        known = self._cohorts.get((camera, grey)) or _Measured(0, -math.inf, _unknown(0))
        size = known.size
        if size < likeness.COHORT or now - known.at > _STALE_SECONDS:
            (size,) = database.execute(f"SELECT count(*) FROM (SELECT 1 {_COHORT})", group).fetchone()
        if size >= _GROWTH * known.size or now - known.at > _STALE_SECONDS:
            known = self._cohorts[camera, grey] = _Measured(size, now, _unknown(len(self.entries)))
        if (lacking := np.isnan(known.scales[:, 0])).any():
            cohort = stacked([vector for (vector,) in database.execute(f"SELECT vector {_COHORT}", group)])
            for averaged, spread in (False, strangers), (True, strangers.for_averaged_query()):
                due = lacking & (self._averaged == averaged)
                cosines = np.vecdot(self._vectors[due, None], cohort)
                known.scales[due] = np.hstack(spread.ordinary(cosines, grey=grey))
        return Ordinary(*known.scales.T)


def _unknown(entries: int) -> Floats:
    return np.full((entries, 2), np.nan, np.float32)
