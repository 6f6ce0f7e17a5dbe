"""Kafka's clients and Resight's topics."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.admin import ConfigResource
from kafka.net.compat import KafkaNetClient
from kafka.partitioner import murmur2

from resight import metrics
from resight.bus.parts import PART_BYTES, split
from resight.errors import OutageError, ResightError

log = logging.getLogger(__name__)
logging.getLogger("kafka").addHandler(logging.NullHandler())  # it tells of each retry

_HOUR_MS = 3_600_000
# A segment is deleted or compacted only once it is closed, so each is closed well within the retention.
TOPICS: dict[str, dict[str, object]] = {
    "frames": {
        "cleanup.policy": "delete",
        "retention.ms": _HOUR_MS // 6,
        "segment.ms": _HOUR_MS // 30,
        "message.timestamp.type": "LogAppendTime",  # so that a sender's wrong clock does not look like lag
    },
    "files": {"cleanup.policy": "delete", "retention.ms": 24 * _HOUR_MS, "segment.ms": _HOUR_MS},
    "tracklets": {"cleanup.policy": "delete", "retention.ms": 24 * _HOUR_MS, "segment.ms": _HOUR_MS},
    "sightings": {
        "cleanup.policy": "compact",
        "max.compaction.lag.ms": 24 * _HOUR_MS,
        "segment.ms": _HOUR_MS,
    },
    "erasures": {"cleanup.policy": "compact"},  # so the latest of each is kept for ever
    "rejected": {"cleanup.policy": "delete", "retention.ms": 24 * _HOUR_MS, "segment.ms": _HOUR_MS},
}
TIMEOUT_MS = 10_000

_DELIVERY_MS = 120_000
_CLOSE_SECONDS = 5

_REFUSALS = (
    errors.SaslAuthenticationFailedError,
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.ClusterAuthorizationFailedError,
    errors.InvalidReplicationFactorError,
)


@contextmanager
def kafka_answering() -> Iterator[None]:
    try:
        yield
    except _REFUSALS as error:
        raise ResightError(f"Kafka refuses: {error}") from error
    except errors.KafkaError as error:
        # A broker hangs up on a wrong password or protocol, which looks the same as being down.
        raise OutageError(
            f"Kafka does not answer, or refuses the password or TLS settings: {error}"
        ) from error


def partition_of(camera: str, partitions: int) -> int:
    """As Kafka's default partitioner has it, for the camera's name as the key."""
    return int(murmur2(camera.encode()) & 0x7FFFFFFF) % partitions


@dataclass(frozen=True)
class Broker:
    options: dict[str, Any]
    prefix: str = ""  # of topics and groups

    def connect[C](self, client: Callable[..., C], **options: Any) -> C:
        """Left to itself, a client that finds no broker keeps its thread and its sockets for ever."""
        with kafka_answering(), ExitStack() as unless_connected:

            def network(**settings: Any) -> Any:
                return unless_connected.enter_context(closing(KafkaNetClient(**settings)))

            connected = client(**self.options, **options, kafka_client=network)
            unless_connected.pop_all()
        return connected

    def settle_topics(self, partitions: int, replicas: int) -> int:
        """Creates those that are missing, and checks them all. Returns their number of partitions."""
        names = {self.prefix + topic: settings for topic, settings in TOPICS.items()}
        with kafka_answering(), closing(self.connect(KafkaAdminClient)) as admin:

            def counts() -> dict[str, int]:
                held = sorted(names.keys() & set(admin.list_topics()))
                return {t["name"]: len(t["partitions"]) for t in admin.describe_topics(held)} if held else {}

            held = counts()
            shape = {"num_partitions": next(iter(held.values()), partitions), "replication_factor": replicas}
            for name in sorted(names.keys() - held.keys()):
                with suppress(errors.TopicAlreadyExistsError):  # another service was quicker
                    configs = {key: str(value) for key, value in names[name].items()}
                    admin.create_topics({name: {**shape, "configs": configs}})
            admin.wait_for_topics(list(names), TIMEOUT_MS)
            held, lasting = counts(), [self.prefix + "sightings", self.prefix + "erasures"]
            resources = [ConfigResource("TOPIC", name) for name in lasting]
            described = admin.describe_configs(resources, config_filter="all")
        if len(set(held.values())) > 1:
            raise ResightError(f"Resight's topics must have the same number of partitions, but have {held}.")
        for name in lasting:
            if described["topic"][name]["cleanup.policy"]["value"] != "compact":
                raise ResightError(
                    f"The topic {name} must have cleanup.policy=compact, or its records would expire."
                )
        return held[lasting[0]]

    def consumer(self, **options: Any) -> KafkaConsumer:
        return self.connect(
            KafkaConsumer,
            enable_auto_commit=False,
            auto_offset_reset="earliest",  # readers notice the jump themselves
            allow_auto_create_topics=False,
            **options,
        )


class Sender:
    """Any thread may send. `flush` returns once Kafka has it all, and raises if anything was lost."""

    def __init__(self, broker: Broker) -> None:
        self._prefix = broker.prefix
        self._lock = threading.Lock()
        self.unacknowledged_bytes = 0
        self.failure: Exception | None = None
        self._producer = broker.connect(
            KafkaProducer,
            allow_auto_create_topics=False,
            request_timeout_ms=TIMEOUT_MS,
            delivery_timeout_ms=_DELIVERY_MS,
            max_block_ms=TIMEOUT_MS,
        )

    def send(
        self, topic: str, partition: int, key: str, value: bytes | None, *, sent_ms: int | None = None
    ) -> Any:
        """Returns the future of its last record. No value makes a tombstone."""
        if value is None:
            return self._send(topic, partition, key, None, [])
        for part, headers in split(value):
            future = self._send(topic, partition, key, part, headers, sent_ms)
        return future

    def set_aside(self, topic: str, partition: int, offset: int, value: bytes, reason: str) -> None:
        log.warning("Message %d of %s, partition %d, is set aside: %s", offset, topic, partition, reason)
        metrics.REJECTED.labels(topic).inc()
        headers = [("reason", reason[:1000].encode(errors="replace"))]
        self._send("rejected", partition, f"{topic}/{partition}/{offset}", value[:PART_BYTES], headers)

    def flush(self) -> None:
        with kafka_answering():
            self._producer.flush()
            if self.failure:
                raise self.failure

    def close(self) -> None:
        """Gives up on what Kafka does not take soon."""
        try:
            self._producer.close(timeout=_CLOSE_SECONDS)
        except errors.KafkaTimeoutError:  # it has stayed open, and would send after its successor had
            self._producer._sender.force_close()
            self._producer._sender.join()

    def _send(
        self,
        topic: str,
        partition: int,
        key: str,
        value: bytes | None,
        headers: object,
        sent_ms: int | None = None,
    ) -> Any:
        size = len(value or b"")

        def settled(outcome: object) -> None:
            with self._lock:
                self.unacknowledged_bytes -= size
            if isinstance(outcome, Exception):
                self.failure = outcome

        with kafka_answering():
            future = self._producer.send(
                self._prefix + topic, value, key.encode(), headers, partition, sent_ms
            )
        with self._lock:
            self.unacknowledged_bytes += size
        return future.add_both(settled)
