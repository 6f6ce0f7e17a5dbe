"""How long live sightings are kept. The site stores it, so that no process can go by another figure."""

import time

from resight.errors import InputError
from resight.registry.store import Store
from resight.v1 import privacy_pb2
from resight.vocabulary import DEFAULT_RETENTION_DAYS, MAX_RETENTION_DAYS
from resight.wire import SECOND

_DAYS = "retention", "days"


class Retention:
    def __init__(self, store: Store) -> None:
        self._store = store

    def horizon_ns(self) -> int:
        """Live sightings that ended before this have expired."""
        return time.time_ns() - round(self._days() * 86_400 * SECOND)

    def get_retention(self, request: privacy_pb2.GetRetentionRequest) -> privacy_pb2.GetRetentionResponse:
        return privacy_pb2.GetRetentionResponse(days=self._days())

    def set_retention(self, request: privacy_pb2.SetRetentionRequest) -> privacy_pb2.SetRetentionResponse:
        if not 0 < request.days <= MAX_RETENTION_DAYS:
            raise InputError(
                f"Retention is above 0 and up to {MAX_RETENTION_DAYS:,} days, not {request.days:g}."
            )
        self._store.put(*_DAYS, repr(request.days).encode())
        return privacy_pb2.SetRetentionResponse()

    def _days(self) -> float:
        return float(self._store.get(*_DAYS) or DEFAULT_RETENTION_DAYS)
