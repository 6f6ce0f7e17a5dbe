"""Copies a gallery that other processes may be writing to."""

import secrets
import shutil
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from resight.arguments import PathLike
from resight.atomic import atomically
from resight.backups.archive import IDENTITY, STATE_FILES, pack
from resight.backups.auditing import audit
from resight.embedded.holding import Hold
from resight.errors import InputError, ResightError
from resight.matcher.database import DATABASE, copy_database
from resight.matcher.spaces import keep_embedder, kept_embedder, spaces_in
from resight.names import check_reason
from resight.registry.gallery_store import GalleryStore


def backup(folder: PathLike, file: PathLike, *, reason: str = "") -> None:
    """Writes the gallery in a folder to a new file. Indexing and searches go on meanwhile."""
    folder, file, reason = Path(folder).expanduser(), Path(file).expanduser(), check_reason(reason)
    if not (folder / DATABASE).is_file():
        raise InputError(f"There is no gallery at {folder}.")
    if file.exists():
        raise InputError(f"{file} exists already; name a new file for the backup.")
    if file.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"A backup inside {folder} would be lost along with it; name a file elsewhere.")
    with closing(Hold(folder)), atomically(file) as draft:
        store, made, copy = GalleryStore(folder), datetime.now(UTC), draft.with_name(f"{draft.name}.parts")
        if store.get(*IDENTITY) is None:
            store.swap(*IDENTITY, None, secrets.token_hex(16).encode())
        audit(folder, "backup", file, reason)
        while not _copy_sightings(folder, copy):
            shutil.rmtree(copy)
        for name in STATE_FILES:  # later, so that they lack none of its alerts and erasures
            if (folder / name).exists():
                copy_database(folder / name, copy / name)
        pack(copy, draft, made)


def _copy_sightings(folder: Path, copy: Path) -> bool:
    """False if a change of embedder took away the one that made their vectors."""
    copy.mkdir()
    copy_database(folder / DATABASE, copy / DATABASE)
    spaces = spaces_in(copy)
    try:
        for space in spaces.values():
            keep_embedder(copy, kept_embedder(folder, space))
    except ResightError, OSError:
        if spaces_in(folder) == spaces:
            raise
        return False
    return True
