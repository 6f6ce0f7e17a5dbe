"""Frame events in, tracklet events out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from resight.detector.cascade import Cascade, Pace, Steps
from resight.detector.decoder import Decoder
from resight.inference.detection import Detections
from resight.pictures import Picture
from resight.v1.topics_pb2 import FrameEvent, SourceEnd, TrackletEvent
from resight.wire import FORMAT_VERSION

Detect = Callable[[Sequence[Picture]], list[Detections]]


class DetectorStage:
    """Sources share the model's batches, and nothing else."""

    def __init__(self, detect: Detect, pace: Pace) -> None:
        self._detect = detect
        self._pace = pace
        self._open: dict[str, tuple[Decoder, Cascade]] = {}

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
            source, ending = event.source, event.HasField("end")
            if source.id not in self._open:
                self._open[source.id] = Decoder(), Cascade(source.id, self._pace)
            decoder, cascade = self._open.pop(source.id) if ending else self._open[source.id]
            yield from cascade.watch(decoder.flush() if ending else decoder.decode(event.chunk))
            if ending:
                yield from cascade.finish()
            result = partial(TrackletEvent, format_version=FORMAT_VERSION, source=source)
            results += [result(tracklet=tracklet) for tracklet in cascade.take_tracklets()]
            if ending:
                damaged = max(event.end.damaged, decoder.damaged)  # both may have met the same packet
                end = SourceEnd(frames=decoder.frames, damaged=damaged, abandoned=event.end.abandoned)
                results.append(result(end=end))
