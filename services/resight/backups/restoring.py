"""Puts a backup in a gallery's place.

It is unpacked and rid of everyone erased in a draft. The gallery's own file is replaced last, so after a
kill at any moment either that file is still there to be read again, or the restore is whole.
"""

import logging
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from resight.arguments import PathLike
from resight.atomic import put_in_place, scratch_beside
from resight.backups.archive import STATE_FILES, checked, unpack
from resight.backups.auditing import audit, check_trail, keep_only_trail
from resight.backups.carrying import carry_over
from resight.backups.surviving import is_sound
from resight.embedded.holding import Hold
from resight.errors import InputError
from resight.inference.bundle import MANIFEST
from resight.matcher.database import DATABASE, check_folder, transaction
from resight.matcher.spaces import drop_unused_embedders
from resight.names import check_reason
from resight.vocabulary import MATCHER_LOCK
from resight.watching.watchlist import Watchlist, watching_file

log = logging.getLogger(__name__)

_WATCHING, _, _ACCESS = STATE_FILES
_SIDE_FILES = "-wal", "-shm", "-journal"  # SQLite would apply an old file's to the new one


@dataclass(frozen=True)
class Restored:
    made: datetime  # when the backup was
    sightings: int
    erasures_reapplied: bool  # False if the gallery's record of them was missing or damaged
    to_index_again: list[str]  # recordings that have been indexed under other masks since, and were emptied
    replaced: list[str]  # the other files that were missing or damaged, and are now the backup's


def restore(file: PathLike, folder: PathLike, *, reason: str = "") -> Restored:
    """Brings back a backup's sightings. What the folder knows of erasures, settings and access stays."""
    file, folder, reason = Path(file).expanduser(), Path(folder).expanduser(), check_reason(reason)
    manifest = checked(file)
    if (folder / MATCHER_LOCK).exists():
        raise InputError(f"{folder} is a cluster's shard, which rebuilds itself from Kafka.")
    check_folder(folder, make=True)
    with closing(Hold(folder, alone=True)), scratch_beside(folder / DATABASE) as scratch:
        unpack(file, manifest, draft := scratch / "backup")
        lost = [name for name in STATE_FILES if not is_sound(folder / name)]
        if _ACCESS in lost:
            keep_only_trail(draft)
        else:
            check_trail(folder, draft)
        carried = carry_over(folder, draft, Watchlist(watching_file(draft if _WATCHING in lost else folder)))
        with transaction(draft) as database:
            (sightings,) = database.execute("SELECT count(*) FROM sightings").fetchone()
        replaced = [name for name in lost if (draft / name).exists()]
        restored = Restored(manifest.made, sightings, carried.whole, carried.masked, replaced)
        _warn(restored, folder)

        _place_embedders(draft, folder)
        if _ACCESS in lost and (folder / _ACCESS).exists():  # most of its trail may yet be recovered
            (folder / _ACCESS).rename(folder / f"{_ACCESS}.damaged-{datetime.now(UTC):%Y%m%dT%H%M%S}")
        for name in lost:
            _replace(draft / name, folder / name)
        erasures = "reapplied" if carried.whole else "unreadable"
        audit(folder, "restore", file, reason, made=manifest.made.isoformat(), erasures=erasures)
        _replace(draft / DATABASE, folder / DATABASE)
        drop_unused_embedders(folder)
    return restored


def _warn(restored: Restored, folder: Path) -> None:
    """Before anything changes, since a restore that is repeated after a kill may no longer know."""
    if not restored.erasures_reapplied:
        log.warning(
            "The erasures in %s could not be read, so anyone erased since %s may be back, and cameras, masks "
            "and retention may be as they were then. Repeat those changes.",
            folder,
            restored.made.isoformat(timespec="seconds"),
        )
    for name in restored.to_index_again:
        log.warning("%s was indexed under other masks since, so it is left empty; index it again.", name)
    if _WATCHING in restored.replaced:
        log.warning("The watchlist and the webhooks are the backup's; remove any that were removed since.")
    if _ACCESS in restored.replaced:
        log.warning("The audit trail is the backup's, and no token is restored; create new ones.")


def _place_embedders(draft: Path, folder: Path) -> None:
    for bundle in list(draft.glob("embedders/*")):
        target = folder / bundle.relative_to(draft)
        target.parent.mkdir(exist_ok=True)
        if not target.exists():
            put_in_place(bundle, target)
            continue
        # The gallery's copy may be damaged, or in use after a kill: so file by file, the manifest last.
        for path in sorted(bundle.iterdir(), key=lambda path: path.name == MANIFEST):
            put_in_place(path, target / path.name)


def _replace(draft: Path, target: Path) -> None:
    for ending in _SIDE_FILES:
        target.with_name(target.name + ending).unlink(missing_ok=True)
    if draft.exists():
        put_in_place(draft, target)
    else:
        target.unlink(missing_ok=True)
