"""Frame events in, tracklet events out."""

import logging
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from resight.detector.cascade import Cascade, Steps
from resight.detector.decoder import Decoder
from resight.detector.frame import Frame
from resight.detector.masking import masked
from resight.detector.planner import Pace
from resight.detector.read_ahead import read_ahead
from resight.inference.detection import Detections, Query, Sight
from resight.v1.topics_pb2 import FrameEvent, Source, SourceEnd, TrackletEvent
from resight.wire import FORMAT_VERSION

log = logging.getLogger(__name__)


class Detect(Protocol):
    sight: Sight

    def answer(self, queries: Sequence[Query]) -> list[Detections]: ...


@dataclass
class OpenSource:
    """All that the stage knows of a source, and so all that a checkpoint must keep."""

    source: Source
    decoder: Decoder
    cascade: Cascade
    events: int = 0
    sightings: int = 0
    failure: str = ""

    def frames_of(self, run: list[FrameEvent]) -> Generator[Frame]:
        if run[0].HasField("end"):
            yield from self.decoder.flush()
        elif self.source.live:
            yield from self.decoder.decode(run[0].chunk, self.cascade.wants)
        else:  # decoded whole, since its damage is reported
            yield from read_ahead(frame for event in run for frame in self.decoder.decode(event.chunk))

    def replay(self, event: FrameEvent) -> None:
        """Takes an event from before the checkpoint, only to be able to decode the next."""
        if event.source.epoch == self.source.epoch and not self.failure:
            try:
                self.cascade.recall(masked(self.decoder.replay(event.chunk), event, self.source))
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
        waiting = {steps: query for steps in running if (query := next(steps, None)) is not None}
        while waiting:
            for steps, found in zip(list(waiting), self._detect.answer(list(waiting.values())), strict=True):
                try:
                    waiting[steps] = steps.send(found)
                except StopIteration:
                    del waiting[steps]
        return results

    def _steps(self, events: list[FrameEvent], results: list[TrackletEvent]) -> Steps:
        for run in _runs(events):
            source = run[0].source
            if own := self.open.get(source.id):
                if source.epoch > own.source.epoch:
                    yield from self._take(own, [FrameEvent(end=SourceEnd(abandoned=True))], results)
                elif source.epoch < own.source.epoch:
                    continue  # from a sender that has been replaced
                elif not (run := [each for each in run if not 0 < each.number <= own.events]):
                    continue  # repeats
            if source.id not in self.open:
                cascade = Cascade(source, self._pace, self._detect.sight)
                self.open[source.id] = OpenSource(source, Decoder(), cascade)
            yield from self._take(self.open[source.id], run, results)

    def _take(self, own: OpenSource, run: list[FrameEvent], results: list[TrackletEvent]) -> Steps:
        event = run[0]
        source, ending = own.source, event.HasField("end")
        if event.number and not source.live:
            if event.number != own.events + 1 and not own.failure:
                own.failure = f"Part of {source.name} was lost on its way to the detector; send it again."
            own.events = run[-1].number
        try:
            if not own.failure:
                with closing(own.frames_of(run)) as frames:
                    visible = masked(frames, event, source)
                    yield from own.cascade.watch(visible, hurry=event.hurry and source.live)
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


def _runs(events: list[FrameEvent]) -> list[list[FrameEvent]]:
    """A recording's consecutive chunks together, and every other event alone."""
    runs = [events[:1]]
    for earlier, event in pairwise(events):
        chunks = not (event.source.live or event.HasField("end") or earlier.HasField("end"))
        if chunks and event.source == earlier.source and event.number == earlier.number + 1:
            runs[-1].append(event)
        else:
            runs.append([event])
    return runs
