"""How much of a server one token can take."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from resight.errors import BusyError

CALLS_PER_SECOND, CALLS_AT_ONCE = 200, 1000
REFUSALS_PER_SECOND, REFUSALS_AT_ONCE = 1 / 60, 100  # that the audit trail takes
MAX_OPEN_EACH, MAX_OPEN_OF_USERS = 64, 256
MAX_OPEN = 2 * MAX_OPEN_OF_USERS  # users leave room for what a cluster's services ask each other


class Allowance:
    """A token bucket for each name, which is kept as the time at which it will be full again."""

    def __init__(self, *, per_second: float, at_once: int) -> None:
        self._seconds_each, self._at_once = 1 / per_second, at_once
        self._full_at: dict[str, float] = {}
        self._lock = threading.Lock()

    def spend(self, name: str) -> bool:
        with self._lock:
            now = time.monotonic()
            owed_seconds = max(self._full_at.get(name, now) - now, 0) + self._seconds_each
            if allowed := owed_seconds <= self._at_once * self._seconds_each:
                self._full_at[name] = now + owed_seconds
            return allowed


class OpenCalls:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    @contextmanager
    def counting(self, name: str, *, of_service: bool) -> Iterator[None]:
        with self._lock:
            if not of_service and self._counts[name] >= MAX_OPEN_EACH:
                raise BusyError(f"One caller may have {MAX_OPEN_EACH} calls open; wait for one to end.")
            if self._counts.total() >= (MAX_OPEN if of_service else MAX_OPEN_OF_USERS):
                raise BusyError("The server has as many calls open as it takes; try again shortly.")
            self._counts[name] += 1
        try:
            yield
        finally:
            with self._lock:
                self._counts -= Counter([name])  # which forgets a name at zero
