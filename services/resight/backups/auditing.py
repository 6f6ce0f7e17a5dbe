"""Backups and restores in the audit trail, and the trail through a restore."""

from datetime import UTC, datetime
from pathlib import Path

from resight.access.gate import Caller
from resight.access.store import FILE, AccessFile
from resight.access.trail import Entry, Trail
from resight.errors import InputError
from resight.names import printable

_SEAL = "audit", "seal"


def audit(folder: Path, operation: str, file: Path, reason: str, **details: str) -> None:
    entry = Entry(
        time=datetime.now(UTC),
        **vars(Caller.local()),
        operation=operation,
        allowed=True,
        reason=reason,
        details={"file": printable(str(file.absolute())), **details},
    )
    Trail(AccessFile(folder)).record(entry)


def check_trail(folder: Path, draft: Path) -> None:
    """The gallery's trail stays, so it must reach as far as the backup's."""
    *_, last = AccessFile(draft).lines(*_SEAL)[1]
    if last not in AccessFile(folder).lines(*_SEAL)[1]:
        raise InputError(
            f"The audit trail in {folder} does not continue the backup's. Restore into a new folder; or, if "
            f"it is the same gallery, move its {FILE} elsewhere to get the backup's trail."
        )


def keep_only_trail(draft: Path) -> None:
    """Any of a backup's tokens may have been revoked since. A server's next start shows a new admin's."""
    store = AccessFile(draft)
    doomed = {(section, key): None for section in store.sections() for key in store.items(section)}
    doomed.pop(_SEAL, None)
    store.write_if(*_SEAL, store.get(*_SEAL), doomed)
