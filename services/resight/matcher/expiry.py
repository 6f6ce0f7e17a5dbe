"""Removes the live sightings that have been kept long enough."""

from pathlib import Path

from resight.matcher.database import transaction
from resight.matcher.duties import owe

_BATCH = 1000  # to a transaction, so that other writers get their turns
_EXPIRED = (
    "SELECT sightings.id FROM recordings CROSS JOIN sightings INDEXED BY sightings_by_camera "
    "ON sightings.camera = recordings.camera AND recording = recordings.id "
    f"WHERE live AND last_seen_ns < ? LIMIT {_BATCH}"
)


def expire(folder: Path, horizon_ns: int) -> None:
    """It writes only if there is something to remove."""
    while True:
        with transaction(folder) as database:
            if not database.execute(_EXPIRED, (horizon_ns,)).fetchone():
                return
        with transaction(folder, write=True, create=False) as database:
            ids = database.execute(_EXPIRED, (horizon_ns,)).fetchall()
            database.executemany("DELETE FROM sightings WHERE id = ?", ids)
            database.executemany("DELETE FROM paths WHERE sighting = ?", ids)
            owe(database, "truncate")
