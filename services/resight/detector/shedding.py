"""What live video gives up when the detector falls behind: first detections, then the video itself."""

import logging

from resight import metrics
from resight.v1.topics_pb2 import FrameEvent, SourceEnd

log = logging.getLogger(__name__)

HURRY_SECONDS = 2.0


class Shedder:
    def __init__(self, max_lag_seconds: float) -> None:
        self._max_lag = max_lag_seconds
        self._skipping: set[str] = set()

    def admit(self, event: FrameEvent, lag_seconds: float) -> FrameEvent | None:
        """What the stage should see in the event's place, if anything."""
        camera, packets = event.source.camera, len(event.chunk.packets)
        skipped = metrics.SKIPPED_FRAMES.labels(camera, "detector")
        if event.HasField("end"):
            self._skipping.discard(camera)
            return event
        if camera in self._skipping:
            # Waiting until it is nearly current makes one long gap, where many short ones would split tracks.
            if lag_seconds > self._max_lag / 4 or not event.chunk.HasField("codec"):
                skipped.inc(packets)
                return None
            self._skipping.remove(camera)
        elif lag_seconds > self._max_lag:
            log.warning("Camera %s is %.0f s behind, and skips ahead.", camera, lag_seconds)
            self._skipping.add(camera)
            skipped.inc(packets)
            return FrameEvent(source=event.source, end=SourceEnd())
        event.hurry = lag_seconds > HURRY_SECONDS
        metrics.HURRIED_FRAMES.labels(camera).inc(packets * event.hurry)
        return event
