"""Takes recordings through the detector, the embedder and the matcher."""

import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from resight.access.sources import attempt_with_camera, check_own
from resight.bus.queues import Line, Stage
from resight.errors import InputError, ResightError
from resight.matcher.attempts import begin_epoch, latest_attempt
from resight.privacy.disk import shortage, while_there_is_room
from resight.privacy.masks import Masks, stamp
from resight.privacy.rewriting import patiently
from resight.registry.gallery_store import GalleryStore
from resight.uploads import already_indexed, checked_source, relay
from resight.v1.ingest_pb2 import UploadResponse
from resight.v1.topics_pb2 import FrameEvent, SightingEvent, Source

log = logging.getLogger(__name__)

_LOCK_POLL_SECONDS = 0.3
_BACKLOG = 4096  # revisions of sightings, which wait in memory so that live video goes on during an erasure


@dataclass(frozen=True)
class _Patient:
    """A stage that outwaits an erasure, since its failure would drop every track that is under way."""

    stage: Stage
    wanted: Callable[[], bool]

    def process(self, events: Sequence[Any]) -> Sequence[Any]:
        return patiently(lambda: self.stage.process(events), wanted=self.wanted)


class Indexer:
    """Several threads may upload at once; their recordings then share the stages and their batches."""

    def __init__(
        self, folder: Path, make_stages: Callable[[], list[Stage]], *, detector: str, chosen: bool = False
    ) -> None:
        """`detector` is a fingerprint. If the user has `chosen` it, another detector's work is done again."""
        self._folder = folder
        self._masks = Masks(GalleryStore(folder))
        self._make_stages = make_stages
        self._detector = detector
        self._chosen = chosen
        self._line: Line | None = None
        self._closed = False
        self._starting = threading.Lock()
        self._ended: dict[str, threading.Event] = {}

    def upload(self, events: Iterator[FrameEvent]) -> UploadResponse:
        first = next(events, FrameEvent())
        source = checked_source(first)
        if self._chosen:
            source.choices["detector"] = self._detector
        earlier = attempt_with_camera(self._folder, source.id)
        check_own(source, earlier.source)
        stamp(source, self._masks.of(source.camera), earlier.source)
        if held := already_indexed(source, earlier):
            return held
        events = while_there_is_room(chain([first], events), lambda: shortage(self._folder))
        line = self._running_line()
        with self._turn(line, source):
            # Another thread or process may have had its turn at the same recording.
            if held := already_indexed(source, latest_attempt(self._folder, source.id)):
                return held
            source.choices["detector"] = self._detector
            return self._index(line, source, events)

    def put_live(self, event: FrameEvent) -> None:
        self._masks.put_on_live(event.source)
        self._running_line().put(event)

    def flush(self) -> None:
        self._running_line().flush()

    def close(self) -> None:
        with self._starting:
            self._closed = True
            if self._line:
                self._line.close()

    def _running_line(self) -> Line:
        with self._starting:
            if self._closed:
                raise ResightError("The gallery has been closed.")
            if self._line and not self._line.running:  # it failed, say on a full disk, and may work now
                self._line.close()
                self._line = None
            if self._line is None:
                *stages, matcher = self._make_stages()
                self._line = Line(
                    [*stages, _Patient(matcher, self._is_open)], self._deliver, backlog=_BACKLOG
                )
            return self._line

    def _is_open(self) -> bool:
        return not self._closed

    def _turn(self, line: Line, source: Source) -> AbstractContextManager[object]:
        lock, told = FileLock(self._folder / "locks" / source.id), False
        while True:
            with suppress(Timeout):
                return lock.acquire(_LOCK_POLL_SECONDS)
            line.check()
            if not told:
                log.info("Waiting for another run that is indexing %s.", source.name)
                told = True

    def _deliver(self, end: SightingEvent) -> None:
        if ended := self._ended.pop(end.source.id, None):
            ended.set()

    def _index(self, line: Line, source: Source, events: Iterator[FrameEvent]) -> UploadResponse:
        source.epoch = patiently(lambda: begin_epoch(self._folder, source), wanted=self._is_open)
        ended = self._ended[source.id] = threading.Event()
        try:
            relay(source, events, line.put)
        finally:
            line.wait_for(ended)
        attempt = latest_attempt(self._folder, source.id)
        if attempt.failure:
            raise InputError(attempt.failure)
        return attempt.result
