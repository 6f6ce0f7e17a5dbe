"""Sends several recordings to a backend at once, and tells of their progress."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

from resight.backend import Backend
from resight.errors import AccessError, IndexingError, InputError, OutageError
from resight.ingest.recording import Recording, recordings_at
from resight.names import check_name
from resight.results import Indexed, Progress
from resight.v1.matcher_pb2 import ListRecordingsRequest
from resight.v1.topics_pb2 import FrameEvent

log = logging.getLogger(__name__)

_AT_ONCE = 4
_FPS_RANGE = (0.001, 1000)


def index_recordings(
    backend: Backend,
    sources: Sequence[Path],
    *,
    camera: str | None,
    start: datetime | None,
    fps: float | None,
    progress: Progress,
) -> list[Indexed]:
    """A fault of one recording leaves the others to finish. A fault of the gallery or a model stops all."""
    if camera is not None:
        check_name(camera, of="camera")
    if fps is not None and not (math.isfinite(fps) and _FPS_RANGE[0] <= fps <= _FPS_RANGE[1]):
        raise InputError(f"A frame rate lies between {_FPS_RANGE[0]} and {_FPS_RANGE[1]}, not at {fps}.")
    paths = [path for source in sources for path in recordings_at(source)]
    if camera and start and len(paths) > 1:
        raise InputError(
            "One camera's recordings cannot all have the same --start; index them one at a time."
        )
    stopping = threading.Event()

    def events(path: Path, recording: Recording) -> Iterator[FrameEvent]:
        sent = 0
        for event in recording.events():
            if stopping.is_set():
                return
            yield event
            if not sent:  # the backend wants more, so it does not hold this recording already
                for assumption in recording.assumptions:
                    log.info("%s: %s.", recording.source.name, assumption)
            sent += len(event.chunk.packets)
            progress.advanced(path, sent, recording.expected_frames)

    def index(path: Path) -> Indexed:
        try:
            recording = Recording(path, camera=camera, start=start, fps=fps)
            answer = backend.upload(events(path, recording))
        except InputError as error:
            result = Indexed(path, error=error)
        else:
            counts = answer.frames, answer.sightings, answer.damaged
            assumptions = [] if answer.already_indexed else recording.assumptions
            result = Indexed(path, recording.source.camera, *counts, answer.already_indexed, assumptions)
        if not stopping.is_set():
            progress.finished(result)
        return result

    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        results = list(pool.map(index, paths))
    finally:
        stopping.set()
        pool.shutdown(wait=False, cancel_futures=True)  # after Ctrl-C, closing the backend ends them sooner
    _warn_of_twins(backend, results)
    if any(result.error for result in results):
        raise IndexingError(results)
    return results


def _warn_of_twins(backend: Backend, results: list[Indexed]) -> None:
    """A recording that has grown since it was indexed has other content, and so counts as another one."""
    if new := {(each.camera, each.path.name) for each in results if each.frames and not each.already_indexed}:
        try:
            held = backend.list_recordings(ListRecordingsRequest()).recordings
        except OutageError, AccessError:  # some other shard is away, or the token may only send
            return
        for (camera, name, _), count in Counter((r.camera, r.name, r.start.seconds) for r in held).items():
            if count > 1 and (camera, name) in new:
                log.warning("Camera %s has %d versions of %s, so sightings may repeat.", camera, count, name)
