"""A matcher's part in the watchlist: it looks over its own partitions, and helps to call webhooks."""

from collections.abc import Iterator
from contextlib import contextmanager

from resight.cluster.shard import Shard
from resight.inference.models import Models
from resight.repeating import repeating
from resight.watching.courier import delivering
from resight.watching.lookout import Lookout
from resight.watching.watchlist import POLL_SECONDS, Watchlist


@contextmanager
def watching(watchlist: Watchlist, shard: Shard, models: Models) -> Iterator[set[int]]:
    """Yields a set for the partitions that have changed. Searches never wait for this work, nor for Redis."""
    lookout = Lookout(watchlist, lambda: shard.embedders.bundles(shard.embedders.loaded), models)
    changed = shard.held()

    def look() -> None:
        lookout.tend()
        # One that is being rebuilt waits: much of what it holds will be revised or retracted.
        for partition in changed.copy() & shard.current_at.copy().keys():
            changed.discard(partition)
            finished = False
            try:
                finished = lookout.look(shard.folder_of(partition))
            finally:
                if not finished:
                    changed.add(partition)

    with repeating(look, pause_seconds=POLL_SECONDS, called="The watchlist"), delivering(watchlist):
        yield changed
