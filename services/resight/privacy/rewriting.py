"""An erasure rewrites the gallery's file. That takes room, and in a large one, longer than a writer waits."""

import logging
import math
import os
import shutil
import sqlite3
from collections.abc import Callable
from pathlib import Path

from resight.errors import ResightError
from resight.matcher.database import transaction

log = logging.getLogger(__name__)


def check_room(folder: Path) -> None:
    """Or each try would fill the disk, and hold up every writer until it had."""
    with transaction(folder) as database:
        (size,) = database.execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
    # SQLite makes a copy in the first of these that will do, and then passes it through the gallery's log.
    places = os.getenv("SQLITE_TMPDIR"), os.getenv("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp"
    scratch = Path(next((each for each in places if each and os.access(each, os.W_OK | os.X_OK)), "."))
    needed = size * (2 if scratch.stat().st_dev == folder.stat().st_dev else 1)
    for place in (folder, scratch):
        if shutil.disk_usage(place).free < needed:
            raise ResightError(
                f"What was erased has been overwritten, but clearing its last fragments takes "
                f"{math.ceil(needed / 10**6):,} MB free in {place}. That is done once there is room."
            )


def is_lock_timeout(error: ResightError) -> bool:
    cause = error.__cause__
    return getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY


def patiently[T](write: Callable[[], T], *, wanted: Callable[[], bool]) -> T:
    """Each try has itself waited for the gallery's lock, and has changed nothing."""
    while True:
        try:
            return write()
        except ResightError as error:
            if not (is_lock_timeout(error) and wanted()):
                raise
            log.warning("Indexing waits for another writer to the gallery, such as an erasure.")
