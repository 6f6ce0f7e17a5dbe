"""Takes recordings through the detector, the embedder and the matcher."""

import logging
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from resight.bus.queues import Line, Stage
from resight.errors import InputError, ResightError
from resight.matcher.stage import begin_epoch, indexed
from resight.names import check_name
from resight.times import TIMES_NS
from resight.v1.ingest_pb2 import UploadResponse
from resight.v1.topics_pb2 import FrameEvent, SightingEvent, Source, SourceEnd
from resight.wire import FORMAT_VERSION

log = logging.getLogger(__name__)

_LOCK_POLL_SECONDS = 0.3


class Indexer:
    """Several threads may upload at once; their recordings then share the stages and their batches."""

    def __init__(
        self, folder: Path, make_stages: Callable[[], list[Stage]], *, detector: str, chosen: bool = False
    ) -> None:
        """`detector` is a fingerprint. If the user has `chosen` it, another detector's work is done again."""
        self._folder = folder
        self._make_stages = make_stages
        self._detector = detector
        self._chosen = chosen
        self._line: Line | None = None
        self._closed = False
        self._starting = threading.Lock()
        self._ended: dict[str, threading.Event] = {}

    def upload(self, events: Iterator[FrameEvent]) -> UploadResponse:
        first = next(events, FrameEvent())
        source = _checked_source(first)
        if self._chosen:
            source.choices["detector"] = self._detector
        if not (held := indexed(self._folder, source)):
            line = self._running_line()
            with self._turn(line, source):
                # Another thread or process may have had its turn at the same recording.
                if not (held := indexed(self._folder, source)):
                    source.choices["detector"] = self._detector
                    return self._index(line, source, chain([first], events))
        held.already_indexed = True
        return held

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
            self._line = self._line or Line(self._make_stages(), self._deliver)
            return self._line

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
        source.epoch = begin_epoch(self._folder, source)
        ended = self._ended[source.id] = threading.Event()
        end = SourceEnd(abandoned=True)
        try:
            for event in events:
                if event.HasField("end"):
                    end = event.end
                    break
                _check_times(packet.capture_time_ns for packet in event.chunk.packets)
                line.put(FrameEvent(format_version=FORMAT_VERSION, source=source, chunk=event.chunk))
        finally:  # even after a failed read, so that the stages let go of the source
            line.put(FrameEvent(format_version=FORMAT_VERSION, source=source, end=end))
            line.wait_for(ended)
        if end.abandoned:
            raise InputError(f"The upload of {source.name} stopped before its end; send it again.")
        if result := indexed(self._folder, source):
            return result
        raise InputError(f"No frame of {source.name} could be decoded.")


def _checked_source(event: FrameEvent) -> Source:
    if event.format_version != FORMAT_VERSION:
        raise InputError(f"An upload must start with an event of format_version {FORMAT_VERSION}.")
    if not re.fullmatch(r"[0-9a-f]{16,64}", event.source.id):
        raise InputError("A source's id must be 16 to 64 lower-case hexadecimal digits.")
    check_name(event.source.camera, of="camera")
    check_name(event.source.name, of="recording")
    _check_times([event.source.start_time_ns])
    return event.source


def _check_times(times_ns: Iterable[int]) -> None:
    if any(time_ns not in TIMES_NS for time_ns in times_ns):
        raise InputError("A recording's times must lie between the years 1900 and 2199.")
