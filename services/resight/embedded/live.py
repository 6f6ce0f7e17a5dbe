"""Live cameras in one process: a queue stands in for the `frames` topic."""

import logging
import os
import queue
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from resight.detector.shedding import Shedder
from resight.errors import ResightError
from resight.ingest.fleet import Fleet
from resight.registry.members import RENEW_SECONDS, Presence
from resight.registry.store import Store
from resight.v1.topics_pb2 import FrameEvent

log = logging.getLogger(__name__)

_MAX_CHUNKS = 2048  # of at most half a megabyte, keyframes aside
_MAX_LAG_SECONDS = 10  # shorter than a cluster's, which must outlast a failover


@contextmanager
def following(store: Store, put: Callable[[FrameEvent], None]) -> Iterator[None]:
    waiting: queue.Queue[tuple[float, FrameEvent]] = queue.Queue(_MAX_CHUNKS)
    stopping, shedder = threading.Event(), Shedder(_MAX_LAG_SECONDS)

    def offer(event: FrameEvent) -> bool:
        with suppress(queue.Full):
            waiting.put_nowait((time.monotonic(), event))
            return True
        return False

    def pass_on() -> None:
        with suppress(queue.Empty):
            offered, event = waiting.get(timeout=0.2)
            if admitted := shedder.admit(event, time.monotonic() - offered):
                put(admitted)

    def repeat(work: Callable[[], None], pause_seconds: float) -> None:
        while not stopping.wait(pause_seconds):
            try:
                work()
            except Exception as error:  # such as a full disk, which may pass
                log.error("Live video is held up: %s", error, exc_info=not isinstance(error, ResightError))
                stopping.wait(RENEW_SECONDS)

    presence = Presence(store, "ingest", f"{socket.gethostname()}-{os.getpid()}")
    fleet = Fleet(presence, offer)
    threads = [
        threading.Thread(target=repeat, args=job) for job in ((fleet.tend, RENEW_SECONDS), (pass_on, 0))
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
        fleet.close()
        presence.leave()
