"""A consumer group's member. Kafka says which partitions it has; fenced checkpoints say where to resume."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from kafka import ConsumerRebalanceListener, OffsetAndMetadata, TopicPartition

from resight import metrics
from resight.bus.kafka import TIMEOUT_MS, Broker, Sender
from resight.bus.parts import Joiner
from resight.errors import InputError, OutageError
from resight.registry.redis_store import RedisStore

log = logging.getLogger(__name__)

# Sections of the store.
PROGRESS = "progress"  # by lane: how far any detector has read, checkpoint or not
EXPIRIES = "expiries"  # by partition: changes whenever part of a recording may have expired

_SESSION_MS = 10_000
_HEARTBEAT_MS = 1000
_SLOWEST_BATCH_MS = 1_800_000  # heartbeats have their own thread, so only this loses the partitions
_SURVEY_SECONDS = 2


class Checkpoint(msgspec.Struct):
    lineage: int  # the generation that began this run of checkpoints
    position: int  # the first offset whose output Kafka may not have
    resume: int  # the first offset needed to go on from there
    state: bytes = b""
    format_version: int = 1


@dataclass(eq=False)
class Lane:
    """One partition, while this process has it."""

    topic: str
    partition: int
    generation: int
    checkpoint: Checkpoint
    position: int
    next_offset: int  # below `position` while it replays
    joiner: Joiner = field(default_factory=Joiner)
    saved_at: float = field(default_factory=time.monotonic)
    backlog: int = 0
    broken: bool = False  # messages that it needed are gone

    @property
    def key(self) -> str:
        return f"{self.topic}/{self.partition}"


class Message(NamedTuple):
    lane: Lane
    key: bytes | None
    offset: int  # of its first part
    value: bytes
    lag_seconds: float
    replayed: bool  # the checkpoint has taken it into account


class _Changes(ConsumerRebalanceListener):  # type: ignore[misc]
    """These calls come on the client's network thread, which must not wait."""

    def __init__(self, consumer: Any) -> None:
        self._consumer = consumer
        self.pending = False

    def on_partitions_revoked(self, revoked: object) -> None:
        # kafka-python 3.0 forgets a rebalance that new metadata began if a poll times out half-way,
        # and then reads nothing for ever. This keeps it due until it has finished.
        self._consumer._coordinator.request_rejoin()

    def on_partitions_assigned(self, assigned: object) -> None:
        self.pending = True


class Group:
    def __init__(
        self,
        broker: Broker,
        store: RedisStore,
        sender: Sender,
        *,
        role: str,
        member: str,
        topics: Sequence[str],
        adopt: Callable[[Lane], None] = lambda lane: None,
        drop: Callable[[Lane], None] = lambda lane: None,
    ) -> None:
        self._prefix, self._store, self._sender = broker.prefix, store, sender
        self._adopt, self._drop = adopt, drop
        self._lanes: dict[TopicPartition, Lane] = {}
        self._consumer = broker.consumer(
            group_id=f"{broker.prefix}resight-{role}",
            group_instance_id=member,  # a restarted process takes its own place at once
            session_timeout_ms=_SESSION_MS,
            heartbeat_interval_ms=_HEARTBEAT_MS,
            max_poll_interval_ms=_SLOWEST_BATCH_MS,
        )
        self._changes, self._surveyed = _Changes(self._consumer), 0.0
        self._consumer.subscribe([broker.prefix + topic for topic in topics], listener=self._changes)
        self._informed = False
        for topic in topics:  # an alert on a rise needs the zero before it
            metrics.EXPIRED.labels(topic)
            metrics.REJECTED.labels(topic)

    @property
    def lanes(self) -> list[Lane]:
        return list(self._lanes.values())

    def poll(self, count: int) -> list[Message]:
        if not self._informed:  # if the topics' metadata came after the joining, all would rebalance again
            self._informed = bool(self._consumer.topics())
        if time.monotonic() - self._surveyed > _SURVEY_SECONDS:
            self._survey()
        fetched = self._consumer.poll(timeout_ms=200, max_records=count)
        if self._changes.pending:  # what was fetched began at Kafka's idea of the position
            self._changes.pending = False
            self._rebalance()
            return []
        # A jump is an expiry, unless a sender uses transactions, whose markers take up offsets.
        jumped = any(
            records[0].offset != self._lanes[place].next_offset for place, records in fetched.items()
        )
        if jumped and self._survey():
            return []
        received = (
            self._receive(self._lanes[place], record) for place in fetched for record in fetched[place]
        )
        return [message for message in received if message]

    def hold(self, topic: str, held: bool) -> None:
        places = [place for place in self._consumer.assignment() if place.topic == self._prefix + topic]
        (self._consumer.pause if held else self._consumer.resume)(*places)

    def save(self, lane: Lane, state: bytes = b"", *, needs: Sequence[int] = ()) -> None:
        """Once all output so far is safe in Kafka. `needs` are earlier offsets that must be read again."""
        self._sender.flush()
        resume = min([lane.position, *needs, *lane.joiner.offsets()])
        checkpoint = Checkpoint(lane.checkpoint.lineage, lane.position, resume, state)
        if not self._store.put_if_latest(
            "checkpoints", lane.key, msgspec.msgpack.encode(checkpoint), lane.generation
        ):
            raise OutageError(f"Another replica has taken over {lane.key}.")
        lane.checkpoint, lane.saved_at = checkpoint, time.monotonic()
        place = TopicPartition(self._prefix + lane.topic, lane.partition)
        # For tools that watch lag, and as a last resort should Redis lose its data.
        self._consumer.commit_async({place: OffsetAndMetadata(lane.position, "", -1)})

    def set_aside(self, message: Message, reason: object) -> None:
        lane = message.lane
        self._sender.set_aside(lane.topic, lane.partition, message.offset, message.value, str(reason))

    def close(self) -> None:
        for lane in self.lanes:
            _forget_lag(lane)
        self._consumer.close(autocommit=False, timeout_ms=2000)

    def _receive(self, lane: Lane, record: Any) -> Message | None:
        replayed, lag = record.offset < lane.position, max(0.0, time.time() - record.timestamp / 1000)
        lane.next_offset = record.offset + 1
        lane.position = max(lane.position, lane.next_offset)
        metrics.LAG_SECONDS.labels(lane.topic, lane.partition).set(lag)
        try:
            whole = lane.joiner.add(record.offset, record.value or b"", record.headers)
        except InputError as error:
            if not replayed:
                self.set_aside(
                    Message(lane, record.key, record.offset, record.value or b"", lag, replayed), error
                )
            return None
        return Message(lane, record.key, *whole, lag, replayed) if whole else None

    def _rebalance(self) -> None:
        assigned = self._consumer.assignment()
        for place, lane in list(self._lanes.items()):
            if place not in assigned or not self._store.is_latest(lane.key, lane.generation):
                self._drop(self._lanes.pop(place))
                _forget_lag(lane)
        claimed = {place: self._claim(place) for place in sorted(assigned - self._lanes.keys())}
        self._lanes |= claimed
        self._survey()
        for lane in claimed.values():
            self._adopt(lane)
        self._seek()

    def _seek(self) -> None:
        for place in self._lanes.keys() & self._consumer.assignment():
            self._consumer.seek(place, self._lanes[place].next_offset)

    def _claim(self, place: TopicPartition) -> Lane:
        topic = place.topic.removeprefix(self._prefix)
        key = f"{topic}/{place.partition}"
        generation = self._store.rise(key)  # from here on, the former owner can save nothing
        if stored := self._store.get("checkpoints", key):
            checkpoint = msgspec.msgpack.decode(stored, type=Checkpoint)
        else:
            start = self._consumer.committed(place, timeout_ms=TIMEOUT_MS) or 0
            checkpoint = Checkpoint(generation, start, start)
            self._store.put_if_latest("checkpoints", key, msgspec.msgpack.encode(checkpoint), generation)
        return Lane(topic, place.partition, generation, checkpoint, checkpoint.position, checkpoint.resume)

    def _survey(self) -> bool:
        """Measures each backlog, and notices messages that are gone. True if that has moved some lane."""
        self._surveyed, moved, places = time.monotonic(), False, list(self._lanes)
        if not places:
            return False
        firsts, ends = (
            ask(places, TIMEOUT_MS) for ask in (self._consumer.beginning_offsets, self._consumer.end_offsets)
        )
        for place, lane in self._lanes.items():
            first, end = firsts[place], ends[place]
            if not first <= lane.position <= end:  # past the end, the topic has been made anew
                self._expire(lane, max(first - lane.position, 1))
                lane.position = lane.next_offset = first
                lane.joiner, lane.broken, moved = Joiner(), True, True
            elif lane.next_offset < first:
                lane.next_offset, moved = first, True
            lane.backlog = end - lane.position
            metrics.LAG_MESSAGES.labels(lane.topic, lane.partition).set(lane.backlog)
            if not lane.backlog:
                metrics.LAG_SECONDS.labels(lane.topic, lane.partition).set(0)
        if moved:
            self._seek()
        return moved

    def _expire(self, lane: Lane, count: int) -> None:
        log.error("Kafka dropped %d messages of %s before they were read.", count, lane.key)
        metrics.EXPIRED.labels(lane.topic).inc(count)
        if lane.topic != "frames":
            self._store.put(EXPIRIES, str(lane.partition), f"{lane.key} {lane.position}".encode())


def _forget_lag(lane: Lane) -> None:
    for gauge in (metrics.LAG_MESSAGES, metrics.LAG_SECONDS):
        with suppress(KeyError):
            gauge.remove(lane.topic, lane.partition)
