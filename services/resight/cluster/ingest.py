"""Ingest on Kafka: live cameras go to `frames`, and uploads to `files`."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain

from resight.access.sources import check_own
from resight.bus.group import EXPIRIES, PROGRESS
from resight.bus.kafka import Sender, kafka_answering, partition_of
from resight.cluster.search import Shards
from resight.cluster.site import Site, StoppedError
from resight.errors import InputError, OutageError, ResightError
from resight.ingest.fleet import Fleet
from resight.privacy.disk import shortage_among_matchers, while_there_is_room
from resight.privacy.masks import Masks, stamp
from resight.registry.members import RENEW_SECONDS, Presence
from resight.rpc.status import caller_waits
from resight.uploads import already_indexed, check_choices, checked_source, relay
from resight.v1.ingest_pb2 import UploadResponse
from resight.v1.shard_pb2 import ReadAttemptRequest, ReadAttemptResponse
from resight.v1.topics_pb2 import FrameEvent, Source

log = logging.getLogger(__name__)

_MAX_UNSENT_BYTES = 256 << 20  # of live video, while Kafka is away
_AHEAD = 64  # records by which an upload may lead its detector
_POLL_SECONDS = 0.1
_TURNS = "upload leases"


class LiveIngest:
    def __init__(self, site: Site, presence: Presence) -> None:
        self._site = site
        self._sender = site.persist(lambda: Sender(site.broker))
        self._fleet = Fleet(presence, self._offer, lambda: shortage_among_matchers(site.store))

    def run(self) -> None:
        try:
            while not self._site.stopping.wait(RENEW_SECONDS):
                with suppress(OutageError):  # renewing the presence tells of it
                    self._fleet.tend()
                    if failure := self._sender.failure:  # an idempotent producer may never recover
                        log.error("Kafka did not take some live video: %s", failure)
                        failed, self._sender = self._sender, Sender(self._site.broker)
                        failed.close()
        finally:
            self._fleet.close()
            self._sender.close()

    def _offer(self, event: FrameEvent) -> bool:
        camera, sender = event.source.camera, self._sender
        if sender.unacknowledged_bytes < _MAX_UNSENT_BYTES and not sender.failure:
            with suppress(ResightError):
                sender.send(
                    "frames", partition_of(camera, self._site.partitions), camera, event.SerializeToString()
                )
                return True
        return False


class Uploads:
    """An upload waits out any outage for as long as its caller does."""

    def __init__(self, site: Site, presence: Presence) -> None:
        self._site, self._presence, self._shards = site, presence, Shards(site)
        self._turns: dict[str, object] = {}

    def upload(self, events: Iterator[FrameEvent]) -> UploadResponse:
        first = next(events, FrameEvent())
        source = checked_source(first)
        partition = partition_of(source.camera, self._site.partitions)
        with self._turn(source):
            earlier = self._ask(lambda: self._attempt(source, partition))
            check_own(source, earlier.source)
            stamp(source, self._ask(lambda: Masks(self._site.store).of(source.camera)), earlier.source)
            if held := already_indexed(source, earlier):
                return held
            check_choices(source, earlier)
            shortage = partial(self._ask, lambda: shortage_among_matchers(self._site.store))
            events = while_there_is_room(chain([first], events), shortage)
            source.epoch = max(self._ask(lambda: self._site.store.rise("uploads")), earlier.source.epoch + 1)
            return self._index(source, partition, events)

    def _index(self, source: Source, partition: int, events: Iterator[FrameEvent]) -> UploadResponse:
        store, key = self._site.store, str(partition)
        expiry, offset = self._ask(lambda: store.get(EXPIRIES, key)), 0

        def wait_until(done: Callable[[], bool]) -> None:
            def checked() -> bool:
                if store.get(EXPIRIES, key) != expiry:
                    raise ResightError(
                        f"Kafka dropped messages before {source.name} was indexed; send it again."
                    )
                return done()

            self._wait_until(checked)

        def send(event: FrameEvent) -> None:
            nonlocal offset
            if event.HasField("chunk") and offset:
                wait_until(lambda: offset - int(store.get(PROGRESS, f"files/{key}") or 0) < _AHEAD)
            with kafka_answering():
                offset = (
                    sender.send("files", partition, source.camera, event.SerializeToString()).get().offset
                )

        def has_ended() -> bool:
            attempt.CopyFrom(self._attempt(source, partition))
            return attempt.source.epoch >= source.epoch and bool(
                attempt.failure or attempt.HasField("result")
            )

        with closing(self._ask(lambda: Sender(self._site.broker))) as sender:
            relay(source, events, send)
        attempt = ReadAttemptResponse()
        wait_until(has_ended)
        if attempt.failure:
            raise InputError(attempt.failure)
        return attempt.result

    def _attempt(self, source: Source, partition: int) -> ReadAttemptResponse:
        owner = next(name for name, own in self._shards.partitions().items() if partition in own)
        return self._shards.named(owner).read_attempt(
            ReadAttemptRequest(partition=partition, source_id=source.id)
        )

    @contextmanager
    def _turn(self, source: Source) -> Iterator[None]:
        """One attempt at a recording at a time, among this replica's threads and among replicas."""
        mine = object()
        self._wait_until(lambda: self._turns.setdefault(source.id, mine) is mine)
        try:
            self._wait_until(lambda: self._presence.take(_TURNS, source.id))
            try:
                yield
            finally:
                self._site.persist(lambda: self._presence.release(_TURNS, source.id))
        finally:
            del self._turns[source.id]

    def _ask[T](self, question: Callable[[], T]) -> T:
        return self._site.persist(question, wanted=caller_waits)

    def _wait_until(self, done: Callable[[], bool]) -> None:
        while not self._ask(done):
            if self._site.stopping.wait(_POLL_SECONDS) or not caller_waits():
                raise StoppedError
