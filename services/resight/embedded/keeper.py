"""Erasure and retention for a gallery in one folder."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from resight.errors import ResightError
from resight.matcher.duties import KAFKA_DUTIES, doing
from resight.matcher.expiry import expire
from resight.privacy.requests import erase_everywhere
from resight.privacy.retention import Retention
from resight.privacy.traces import clear_traces
from resight.registry.gallery_store import GalleryStore
from resight.v1 import privacy_pb2
from resight.watching.watchlist import Watchlist

log = logging.getLogger(__name__)

_TIDY_SECONDS = 10
_PATIENCE_SECONDS = 60


class Keeper:
    def __init__(self, folder: Path, watchlist: Watchlist, live: Callable[[], Iterable[str]]) -> None:
        self._folder, self._watchlist, self._live = folder, watchlist, live
        self._retention = Retention(GalleryStore(folder))
        self.get_retention = self._retention.get_retention
        self._tidied_at, self._told = -math.inf, ""
        self._turn = threading.Lock()

    def erase(self, request: privacy_pb2.EraseRequest) -> privacy_pb2.EraseResponse:
        from resight.privacy.erase_here import erase_here

        with self._turn:
            live = self._live()
            response = erase_everywhere(
                request, lambda asked: [erase_here(self._folder, asked, self._watchlist, live)], live
            )
            self._finish(_PATIENCE_SECONDS)
        return response

    def set_retention(self, request: privacy_pb2.SetRetentionRequest) -> privacy_pb2.SetRetentionResponse:
        response = self._retention.set_retention(request)
        with self._turn:
            self._finish(_PATIENCE_SECONDS)
        return response

    def tidy(self, *, at_once: bool = False) -> None:
        """Removes what has expired, and finishes any erasure that was cut short. Call it at every use."""
        due = at_once or time.monotonic() - self._tidied_at > _TIDY_SECONDS
        if due and self._turn.acquire(blocking=at_once):
            try:
                self._finish(0)
            except ResightError as error:  # a read-only copy or a full disk must not stop a search
                if str(error) != self._told:
                    log.warning("Retention or erasure is held up. %s", error)
                self._told = str(error)
            finally:
                self._tidied_at = time.monotonic()
                self._turn.release()

    def _finish(self, patience_seconds: float) -> None:
        expire(self._folder, self._retention.horizon_ns())
        self._watchlist.drop_expired(self._watchlist.entries())
        with doing(self._folder, *KAFKA_DUTIES, "checkpoint"):  # these are only struck off
            clear_traces(self._folder, self._watchlist, patience_seconds=patience_seconds)
