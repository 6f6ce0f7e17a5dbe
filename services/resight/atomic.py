"""Files and folders that appear whole or not at all, even when the process is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = ".unfinished-"
_DRAFTS = "drafts"
_HELD = "held"  # locked for as long as the process that works in its folder lives


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yields a path to create, in a private folder. On success it is put in the place of `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_beside(target) as scratch:
        yield scratch / target.name
        put_in_place(scratch / target.name, target)


@contextmanager
def scratch_beside(target: Path) -> Iterator[Path]:
    clear_abandoned(target.parent)
    try:
        scratch = Path(tempfile.mkdtemp(dir=target.parent, prefix=_PREFIX))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from error
    try:
        with (scratch / "new").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (scratch / "new").rename(scratch / _HELD)  # only now, or it could be taken for abandoned
            (scratch / _DRAFTS).mkdir()
            yield scratch / _DRAFTS
    finally:
        _clear(scratch)


def clear_abandoned(folder: Path) -> None:
    """Removes the drafts of processes that were killed."""
    for held in folder.glob(f"{_PREFIX}*/{_HELD}"):
        with suppress(OSError), held.open("r+") as lock:  # it is in use, or is not this user's to remove
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _clear(held.parent)


def put_in_place(draft: Path, target: Path) -> None:
    """Renames it, in a way that outlasts a power cut."""
    for path in (draft, *draft.rglob("*")):
        _flush(path)
    draft.replace(target)
    _flush(target.parent)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _clear(scratch: Path) -> None:
    """The lock goes last, so that a clearing which is cut short is repeated."""
    for folder in scratch / _DRAFTS, scratch:
        shutil.rmtree(folder, ignore_errors=True)  # another process may be at it too
