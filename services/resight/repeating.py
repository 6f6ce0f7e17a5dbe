"""Work that a server does again and again, beside its calls."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from resight.errors import ResightError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0


@contextmanager
def repeating(work: Callable[[], None], *, pause_seconds: float, called: str) -> Iterator[None]:
    """In a thread of its own until the block ends. A failure, such as a full disk, may pass."""
    stopping = threading.Event()

    def repeat() -> None:
        told = ""
        while not stopping.wait(pause_seconds):
            try:
                work()
                told = ""
            except Exception as error:
                if str(error) != told:
                    log.error(
                        "%s is held up: %s", called, error, exc_info=not isinstance(error, ResightError)
                    )
                told = str(error)
                stopping.wait(_RETRY_SECONDS)

    thread = threading.Thread(target=repeat, name=called, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
