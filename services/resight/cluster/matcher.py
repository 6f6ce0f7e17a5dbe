"""The matcher on Kafka: it follows the partitions that the shard map gives it."""

import logging
import shutil
import time
from contextlib import closing, suppress
from typing import Any

from kafka import TopicPartition

from resight import metrics
from resight.bus.kafka import TIMEOUT_MS, Sender
from resight.cluster.amending import note_if_unheld
from resight.cluster.erasures import ErasureReader
from resight.cluster.messages import sighting_event
from resight.cluster.shard import Shard
from resight.cluster.site import Site
from resight.cluster.upkeep import Upkeep
from resight.errors import InputError, OutageError, ResightError
from resight.matcher.database import transaction
from resight.matcher.stage import apply
from resight.matcher.vectors import BATCH, last_key
from resight.privacy.rewriting import is_lock_timeout
from resight.registry.gallery_store import GalleryStore
from resight.registry.shard_map import change_map, read_map
from resight.wire import SECOND

log = logging.getLogger(__name__)

_POSITION = "kafka", "position"
_SURVEY_SECONDS = 1
_KEEP_SECONDS = 30  # a partition that has moved is kept for searches that had read the map before


def run_matcher(site: Site, shard: Shard, changed: set[int]) -> None:
    """Adds to `changed` each partition that it writes to."""
    with (
        closing(Sender(site.broker)) as sender,
        closing(site.broker.consumer()) as consumer,
        closing(ErasureReader(site, shard, sender)) as erasures,
    ):
        follower = _Follower(site, shard, consumer, sender, erasures, changed)
        while not site.stopping.is_set():
            try:
                follower.step()
            except ResightError as error:
                if is_lock_timeout(error):  # to exit would cut the erasure short, after every restart too
                    raise OutageError("A partition has another writer, such as an erasure.") from error
                raise


class _Follower:
    def __init__(
        self,
        site: Site,
        shard: Shard,
        consumer: Any,
        sender: Sender,
        erasures: ErasureReader,
        changed: set[int],
    ) -> None:
        self._site, self._shard, self._consumer, self._sender = site, shard, consumer, sender
        self._erasures, self._changed = erasures, changed
        self._map = read_map(site.store)
        self._positions: dict[int, int] = {}
        self._goals: dict[int, tuple[int, float]] = {}  # an end offset to reach, and when it was the end
        self._wanted_at = dict.fromkeys(shard.held(), time.monotonic())
        self._surveyed = 0.0
        self._upkeep = Upkeep(shard)
        metrics.REJECTED.labels("sightings")

    def step(self) -> None:
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            self._survey()
        if not self._positions:
            self._site.stopping.wait(_SURVEY_SECONDS)
            return
        timeout_ms = 10 if self._upkeep.step() else 200
        count = 4 * BATCH if self._shard.embedders.loaded.coming else 256  # each may have to be embedded
        for place, records in self._consumer.poll(timeout_ms=timeout_ms, max_records=count).items():
            self._store(place.partition, records)
            self._changed.add(place.partition)
        self._note_goals_reached()

    def _place(self, partition: int) -> TopicPartition:
        return TopicPartition(self._site.broker.prefix + "sightings", partition)

    def _store(self, partition: int, records: list[Any]) -> None:
        """The rows and the position share a transaction."""
        if not self._shard.has_files(partition):  # before a write makes an empty one
            self._shard.current_at.clear()
        with transaction(self._shard.folder_of(partition), write=True) as database:
            stored = database.execute(
                "SELECT value FROM registry WHERE (section, key) = (?, ?)", _POSITION
            ).fetchone()
            if int(stored[0] if stored else 0) != self._positions[partition]:
                self._shard.current_at.clear()
                raise OutageError(f"The files of partition {partition} were lost, and will be rebuilt.")
            before = last_key(database)
            for record in [record for record in records if record.value is not None]:
                try:
                    event = sighting_event(record.value)
                except InputError as error:
                    self._sender.set_aside("sightings", partition, record.offset, record.value, str(error))
                    continue
                apply(database, event, record.timestamp * SECOND // 1000)
                note_if_unheld(database, event)
                tracklet = event.sighting.tracklet
                if event.source.live and tracklet.revision == 1 and partition in self._shard.current_at:
                    metrics.SIGHTING_SECONDS.observe(time.time() - tracklet.first_seen_ns / SECOND)
            self._upkeep.note_stored(partition, database, after=before)
            position = records[-1].offset + 1
            database.execute("REPLACE INTO registry VALUES (?, ?, ?)", (*_POSITION, b"%d" % position))
        self._positions[partition] = position

    def _survey(self) -> None:
        self._surveyed = now = time.monotonic()
        with suppress(OutageError):  # the last map will do
            self._map = read_map(self._site.store)
            if self._map.identity != self._shard.map_identity:  # Redis has lost its data
                self._map = change_map(
                    self._site.store, lambda m: m.join(self._shard.name, self._site.partitions)
                )
                self._shard.map_identity = self._map.identity
        self._wanted_at |= dict.fromkeys(self._map.wanted_by(self._shard.name), now)
        for partition in [p for p, when in self._wanted_at.items() if now - when > _KEEP_SECONDS]:
            del self._wanted_at[partition]
            self._discard(partition)
        if not self._wanted_at:
            self._positions = {}
            return
        ends = self._consumer.end_offsets([*map(self._place, self._wanted_at)], TIMEOUT_MS)
        lost = [p for p in self._positions if not self._shard.has_files(p)]
        if lost or self._positions.keys() != self._wanted_at.keys():
            self._assign()
        self._erasures.catch_up(self._wanted_at)  # before any sighting that they keep out
        for place, end in ends.items():
            if end < self._positions[place.partition]:
                log.error("Partition %d of sightings has lost messages; reading it again.", place.partition)
                self._start(place.partition, 0)
            self._goals.setdefault(place.partition, (end, now))
            metrics.LAG_MESSAGES.labels("sightings", place.partition).set(
                end - self._positions[place.partition]
            )

    def _assign(self) -> None:
        self._consumer.assign([*map(self._place, self._wanted_at)])
        self._positions = {}
        for partition in self._wanted_at:
            self._start(partition, int(GalleryStore(self._shard.folder_of(partition)).get(*_POSITION) or 0))

    def _start(self, partition: int, position: int) -> None:
        if not position:
            self._shard.current_at.pop(partition, None)
            self._goals.pop(partition, None)
            self._upkeep.forget(partition)
        GalleryStore(self._shard.folder_of(partition)).put(*_POSITION, b"%d" % position)
        self._positions[partition] = position
        self._consumer.seek(self._place(partition), position)

    def _note_goals_reached(self) -> None:
        arrived = []
        for partition, (end, when) in list(self._goals.items()):
            if self._positions[partition] >= end:
                del self._goals[partition]
                self._shard.current_at[partition] = when
                moving_here = (
                    self._map.owners.get(partition) != self._shard.name == self._map.targets.get(partition)
                )
                embedded = partition in self._shard.settled
                if moving_here and embedded and time.monotonic() - when < 2 * _SURVEY_SECONDS:
                    arrived.append(partition)
        if arrived:
            self._map = change_map(
                self._site.store, lambda shards: shards.take_over(self._shard.name, arrived)
            )
            log.info("Now answering for partitions %s too.", arrived)

    def _discard(self, partition: int) -> None:
        self._shard.current_at.pop(partition, None)
        self._goals.pop(partition, None)
        self._upkeep.forget(partition)
        with suppress(KeyError):
            metrics.LAG_MESSAGES.remove("sightings", partition)
        shutil.rmtree(self._shard.folder_of(partition), ignore_errors=True)
