"""Erasure and retention for one matcher: on its disk, in Kafka and in Redis."""

import math
import threading
import time
from collections.abc import Iterable
from contextlib import closing

from resight.bus.kafka import Sender, partition_of
from resight.cluster.amending import amendments
from resight.cluster.shard import Shard
from resight.cluster.site import Site
from resight.errors import OutageError, ResightError
from resight.matcher.database import transaction
from resight.matcher.duties import KAFKA_DUTIES, doing
from resight.matcher.expiry import expire
from resight.privacy.erase_here import erase_here
from resight.privacy.retention import Retention
from resight.privacy.traces import clear_traces
from resight.registry.cameras import Cameras
from resight.v1.shard_pb2 import EraseHereRequest, EraseHereResponse
from resight.watching.watchlist import Watchlist
from resight.wire import SECOND

_PATIENCE_SECONDS = 60
_EXPIRY_STEP_NS = 60 * SECOND  # so that tombstones go in batches
_NUDGE_SECONDS = 3600
_CHECKPOINTS_TO_WAIT = 3
_LEAST_WAIT_SECONDS = 2


class Janitor:
    def __init__(self, site: Site, shard: Shard) -> None:
        self._site, self._shard = site, shard
        self._retention, self._watchlist = Retention(site.store), Watchlist(site.store)
        self._nudged_at: dict[int, float] = {}
        self._horizons_ns: dict[int, int] = {}
        self._turn = threading.Lock()

    def erase_here(self, request: EraseHereRequest) -> EraseHereResponse:
        if not self._shard.is_current(request.partitions):
            raise OutageError(f"The shard {self._shard.name} is catching up; erase again shortly.")
        answers = [self._erase_in(each, request) for each in request.partitions]
        if not request.survey:
            self._finish(request.partitions, _PATIENCE_SECONDS)
        return EraseHereResponse(
            sightings=sum(each.sightings for each in answers),
            known_ids=[id for each in answers for id in each.known_ids],
            cameras=[camera for each in answers for camera in each.cameras],
        )

    def tend(self) -> None:
        """To be called every few seconds. A partition that is being rebuilt waits until it is whole."""
        partitions, horizon_ns = sorted(self._shard.current_at.copy()), self._retention.horizon_ns()
        for partition in partitions:
            if abs(horizon_ns - self._horizons_ns.get(partition, 0)) > _EXPIRY_STEP_NS:
                expire(self._shard.folder_of(partition), horizon_ns)
                self._horizons_ns[partition] = horizon_ns
        try:
            self._finish(partitions, 0)
        finally:
            self._clear_checkpoints(partitions)

    def _erase_in(self, partition: int, request: EraseHereRequest) -> EraseHereResponse:
        def is_here(camera: str) -> bool:
            return partition_of(camera, self._site.partitions) == partition

        live = Cameras(self._site.store).names()
        return erase_here(self._shard.folder_of(partition), request, self._watchlist, live, is_here)

    def _clear_checkpoints(self, partitions: Iterable[int]) -> None:
        wait_seconds = max(_CHECKPOINTS_TO_WAIT * self._site.settings.checkpoint_seconds, _LEAST_WAIT_SECONDS)
        for partition in partitions:  # by now the checkpoint has been replaced, but Redis's log still has it
            with doing(self._shard.folder_of(partition), "checkpoint", age_seconds=wait_seconds) as owed:
                if owed:
                    self._site.store.scrub()

    def _finish(self, partitions: Iterable[int], patience_seconds: float) -> None:
        with self._turn:
            for partition in (partitions := list(partitions)):
                self._amend(partition)
            failures = []
            for partition in partitions:
                folder = self._shard.folder_of(partition)
                try:
                    clear_traces(folder, self._watchlist, patience_seconds=patience_seconds)
                except OutageError:
                    raise
                except ResightError as error:  # one that is too large to rewrite must not hold up the rest
                    failures.append(error)
            if failures:
                raise failures[0]

    def _amend(self, partition: int) -> None:
        folder, now = self._shard.folder_of(partition), time.monotonic()
        with doing(folder, *KAFKA_DUTIES) as owed:
            with transaction(folder) as database:
                query = "SELECT erasure FROM erasures WHERE key = ?"
                erasures = {
                    key: database.execute(query, (key,)).fetchone()[0] for key in owed.get("publish", ())
                }
                due = bool(erasures) or next(amendments(database, owed), None) is not None
            # Kafka compacts only closed segments, and closes one only when another record comes.
            nudging = now - self._nudged_at.get(partition, -math.inf) > _NUDGE_SECONDS
            if due or nudging:
                with closing(Sender(self._site.broker)) as sender:
                    for key, erasure in erasures.items():
                        sender.send("erasures", partition, key, erasure)
                    sender.flush()  # first, so that nobody is ever gone without a record that keeps them out
                    with transaction(folder) as database:
                        for key, event, sent_ms in amendments(database, owed):
                            value = None if event is None else event.SerializeToString()
                            sender.send("sightings", partition, key, value, sent_ms=sent_ms)
                    sender.send("sightings", partition, "nudge", None)
                    sender.flush()
                self._nudged_at[partition] = now
