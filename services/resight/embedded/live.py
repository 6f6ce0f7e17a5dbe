"""Live cameras in one process: a queue stands in for the `frames` topic."""

import os
import queue
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from resight.detector.shedding import Shedder
from resight.embedded.indexer import Indexer
from resight.ingest.fleet import Fleet
from resight.registry.members import RENEW_SECONDS, Presence
from resight.registry.store import Store
from resight.repeating import repeating
from resight.v1.topics_pb2 import FrameEvent

_MAX_CHUNKS = 2048  # of at most half a megabyte, keyframes aside
_MAX_LAG_SECONDS = 10  # shorter than a cluster's, which must outlast a failover


@contextmanager
def following(store: Store, indexer: Callable[[], Indexer], shortage: Callable[[], str]) -> Iterator[None]:
    """At the end, whoever is still in view is stored up to that moment."""
    waiting: queue.Queue[tuple[float, FrameEvent]] = queue.Queue(_MAX_CHUNKS)
    shedder = Shedder(_MAX_LAG_SECONDS)

    def offer(event: FrameEvent) -> bool:
        with suppress(queue.Full):
            waiting.put_nowait((time.monotonic(), event))
            return True
        return False

    def pass_on() -> None:
        with suppress(queue.Empty):
            offered, event = waiting.get(timeout=0.2)
            if admitted := shedder.admit(event, time.monotonic() - offered):
                indexer().put_live(admitted)

    presence = Presence(store, "ingest", f"{socket.gethostname()}-{os.getpid()}")
    fleet = Fleet(presence, offer, shortage)
    try:
        with (
            repeating(fleet.tend, pause_seconds=RENEW_SECONDS, called="Live video"),
            repeating(pass_on, pause_seconds=0, called="Live video"),
        ):
            yield
    finally:
        fleet.close()
        presence.leave()
        if not waiting.empty():
            while not waiting.empty():
                pass_on()
            indexer().flush()
