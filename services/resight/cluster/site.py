"""What every service of a cluster has in hand."""

import logging
import random
import threading
from collections.abc import Callable
from functools import lru_cache

from resight import metrics
from resight.bus.kafka import kafka_answering
from resight.cluster.access import ClusterTokens
from resight.cluster.settings import Settings
from resight.errors import OutageError, ResightError
from resight.registry.members import present
from resight.rpc.client import RemoteBackend
from resight.rpc.transport import Transport

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_FORWARD_SECONDS = 60
_MAX_CHANNELS = 1024  # each restarted pod has a new address


class StoppedError(ResightError):
    def __init__(self) -> None:
        super().__init__("The service is stopping; try again.")


class Site:
    def __init__(
        self, settings: Settings, stopping: threading.Event, transport: Transport | None = None
    ) -> None:
        """Waits for Redis and Kafka, however late they start."""
        self.settings, self.stopping = settings, stopping
        self.store, self.broker = settings.store(), settings.broker()
        self.persist(self.store.check)
        self.partitions = self.persist(
            lambda: self.broker.settle_topics(settings.partitions, settings.replicas)
        )
        self.transport, self.tokens = transport or Transport(), ClusterTokens(self.store)
        self.remote = lru_cache(_MAX_CHANNELS)(
            lambda address: RemoteBackend(address, self.tokens.own_secret, self.transport, _FORWARD_SECONDS)
        )

    def persist[T](self, work: Callable[[], T], *, wanted: Callable[[], bool] = lambda: True) -> T:
        """Starts the work afresh after each outage, until it returns or the service stops."""
        told = ""
        while True:
            try:
                with kafka_answering():
                    return work()
            except OutageError as error:
                metrics.OUTAGES.inc()
                if str(error) != told:
                    log.warning("Waiting, and trying again. %s", told := str(error))
            if self.stopping.wait(_RETRY_SECONDS) or not wanted():
                raise StoppedError

    def any_of(self, role: str) -> RemoteBackend:
        members = list(present(self.store, role).values())
        if not members:
            raise OutageError(f"No {role} is running; start one with `resight run {role}`.")
        return self.remote(random.choice(members).address)
