"""Frame events in, tracklet events out."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from resight.detector.cascade import Cascade, Pace, Steps
from resight.detector.decoder import Decoder
from resight.inference.detection import Detections
from resight.pictures import Picture
from resight.v1.topics_pb2 import FrameEvent, Source, SourceEnd, TrackletEvent
from resight.wire import FORMAT_VERSION

log = logging.getLogger(__name__)

Detect = Callable[[Sequence[Picture]], list[Detections]]


@dataclass
class OpenSource:
    """All that the stage knows of a source, and so all that a checkpoint must keep."""

    source: Source
    decoder: Decoder
    cascade: Cascade
    events: int = 0
    sightings: int = 0
    failure: str = ""

    def replay(self, event: FrameEvent) -> None:
        """Takes an event from before the checkpoint, only to be able to decode the next."""
        if event.source.epoch == self.source.epoch and not self.failure:
            try:
                self.cascade.recall(self.decoder.replay(event.chunk))
            except Exception:  # it may have been skipped the first time; the next keyframe mends it
                log.exception("Camera %s sent video that could not be decoded.", self.source.camera)


class DetectorStage:
    """Sources share the model's batches, and nothing else: one that fails leaves the others alone."""

    def __init__(self, detect: Detect, pace: Pace) -> None:
        self._detect = detect
        self._pace = pace
        self.open: dict[str, OpenSource] = {}

    def process(self, events: Sequence[FrameEvent]) -> list[TrackletEvent]:
        by_source = defaultdict(list)
        for event in events:
            by_source[event.source.id].append(event)
        results: list[TrackletEvent] = []
        running = [self._steps(own, results) for own in by_source.values()]
        waiting = {steps: picture for steps in running if (picture := next(steps, None)) is not None}
        while waiting:
            for steps, found in zip(list(waiting), self._detect(list(waiting.values())), strict=True):
                try:
                    waiting[steps] = steps.send(found)
                except StopIteration:
                    del waiting[steps]
        return results

    def _steps(self, events: list[FrameEvent], results: list[TrackletEvent]) -> Steps:
        for event in events:
            source = event.source
            if own := self.open.get(source.id):
                if source.epoch > own.source.epoch:
                    yield from self._take(own, FrameEvent(end=SourceEnd(abandoned=True)), results)
                elif source.epoch < own.source.epoch or 0 < event.number <= own.events:
                    continue  # from a sender that has been replaced, or a repeat
            if source.id not in self.open:
                self.open[source.id] = OpenSource(source, Decoder(), Cascade(source, self._pace))
            yield from self._take(self.open[source.id], event, results)

    def _take(self, own: OpenSource, event: FrameEvent, results: list[TrackletEvent]) -> Steps:
        source, ending = own.source, event.HasField("end")
        if event.number and not source.live:
            if event.number != own.events + 1 and not own.failure:
                own.failure = f"Part of {source.name} was lost on its way to the detector; send it again."
            own.events = event.number
        try:
            if not own.failure:
                frames = own.decoder.flush() if ending else own.decoder.decode(event.chunk)
                yield from own.cascade.watch(frames, hurry=event.hurry and source.live)
                if ending:
                    yield from own.cascade.finish()
        except Exception as error:  # the model runs outside this generator, so the fault is this source's
            log.exception("Camera %s sent video that could not be processed.", source.camera)
            own.failure = f"{source.name} could not be processed: {error!r}"
        for tracklet in own.cascade.take_tracklets():
            own.sightings += tracklet.closed
            results.append(TrackletEvent(format_version=FORMAT_VERSION, source=source, tracklet=tracklet))
        if ending or (own.failure and source.live):  # live video starts afresh at its next keyframe
            del self.open[source.id]
        if ending and not source.live:
            end = SourceEnd(
                frames=own.decoder.frames,
                damaged=max(event.end.damaged, own.decoder.damaged),  # both may have met the same packet
                abandoned=event.end.abandoned,
                sightings=own.sightings,
                failure=own.failure,
            )
            results.append(TrackletEvent(format_version=FORMAT_VERSION, source=source, end=end))
