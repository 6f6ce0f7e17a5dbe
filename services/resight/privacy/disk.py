"""Video is taken in only while there is room to store what comes of it."""

import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Annotated

import msgspec

from resight.errors import ResightError
from resight.registry.members import present
from resight.registry.store import Store
from resight.variables import Variables

_CHECK_SECONDS = 1


class _Reserve(Variables, frozen=True):
    min_free_mb: Annotated[int, msgspec.Meta(ge=0)] = 500


def shortage(folder: Path) -> str:
    """In words, or empty if there is room."""
    least = _Reserve.from_environment().min_free_mb
    nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
    if shutil.disk_usage(nearest).free >= least * 10**6:
        return ""
    return f"paused: the gallery's disk is nearly full, with under {least:,} MB free"


def shortage_among_matchers(store: Store) -> str:
    matchers = sorted(present(store, "matcher").items())
    return next((f"{each.shortage}, at shard {name}" for name, each in matchers if each.shortage), "")


def while_there_is_room[T](events: Iterable[T], shortage: Callable[[], str]) -> Iterator[T]:
    """It checks at once too, so that a recording which cannot start is left as it was."""

    def check() -> float:
        if pause := shortage():
            raise ResightError(f"Indexing is {pause}; make room, and run it again.")
        return time.monotonic()

    def checked(last: float) -> Iterator[T]:
        for event in events:
            if time.monotonic() - last > _CHECK_SECONDS:
                last = check()
            yield event

    return checked(check())
