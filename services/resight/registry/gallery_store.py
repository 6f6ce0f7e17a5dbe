"""The store in a gallery's own database."""

import time
from pathlib import Path

from resight.matcher.database import transaction


class GalleryStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def items(self, section: str) -> dict[str, bytes]:
        with transaction(self._folder) as database:
            return dict(
                map(tuple, database.execute("SELECT key, value FROM registry WHERE section = ?", (section,)))
            )

    def get(self, section: str, key: str) -> bytes | None:
        return self.items(section).get(key)

    def put(self, section: str, key: str, value: bytes) -> None:
        with transaction(self._folder, write=True) as database:
            database.execute("REPLACE INTO registry VALUES (?, ?, ?)", (section, key, value))

    def swap(self, section: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        with transaction(self._folder, write=True) as database:
            database.execute("PRAGMA secure_delete = ON")  # a camera's value holds its password
            row = database.execute(
                "SELECT value FROM registry WHERE (section, key) = (?, ?)", (section, key)
            ).fetchone()
            if (row[0] if row else None) != old:
                return False
            database.execute("DELETE FROM registry WHERE (section, key) = (?, ?)", (section, key))
            if new is not None:
                database.execute("INSERT INTO registry VALUES (?, ?, ?)", (section, key, new))
        return True

    def now(self) -> float:
        return time.time()
