"""How many sightings an entry meets in a day. Its threshold is that of a search among a few times more."""

import math
import sqlite3
import time
from datetime import UTC, datetime, timedelta

from resight.likeness import REFERENCE_SIZE
from resight.registry.state_file import State
from resight.vocabulary import Kind
from resight.watching.stored import Traffic
from resight.wire import SECOND

# A count looks back, so it trails traffic that is growing, as on a site's first day. These allow for that.
_FEWEST, _ALLOWANCE = REFERENCE_SIZE, 3
_SECTION = "watch-traffic"
_DAY = timedelta(days=1)
_RECOUNT_SECONDS = 60


def search_size(sightings_a_day: int) -> int:
    return _ALLOWANCE * max(sightings_a_day, _FEWEST)


class DailyTraffic:
    """Each process counts its own cameras and shares the counts, so that shards agree on a threshold."""

    def __init__(self, store: State) -> None:
        self._store = store
        self._counted_at: dict[str, float] = {}

    def note(self, database: sqlite3.Connection, camera: str, kind: Kind, last_seen_ns: int) -> None:
        key, now = f"{kind}/{camera}", time.monotonic()
        if now - self._counted_at.get(key, -math.inf) > _RECOUNT_SECONDS:
            (count,) = database.execute(
                "SELECT count(*) FROM sightings WHERE (camera, +kind) = (?, ?) "
                "AND last_seen_ns BETWEEN ? AND ?",
                (camera, kind, last_seen_ns - int(_DAY.total_seconds()) * SECOND, last_seen_ns),
            ).fetchone()
            traffic = Traffic(camera=camera, kind=kind, sightings=count, counted=datetime.now(UTC))
            self._store.swap(_SECTION, key, self._store.get(_SECTION, key), traffic.encode())
            self._counted_at[key] = now

    def by_camera(self, kind: Kind) -> dict[str, int]:
        counts = {}
        for key, stored in self._store.items(_SECTION).items():
            traffic = Traffic.decode(stored)
            if traffic.counted < datetime.now(UTC) - _DAY:
                self._store.swap(_SECTION, key, stored, None)
            elif traffic.kind == kind:
                counts[traffic.camera] = traffic.sightings
        return counts
