"""One source's way from frames to tracklets, doing the cheapest thing that suffices for each frame."""

from collections.abc import Generator, Iterable

from resight.detector.audit import Audit
from resight.detector.draft import Draft
from resight.detector.frame import Frame
from resight.detector.gate import Gate
from resight.detector.looking import Findings, Look
from resight.detector.planner import Pace, Planner, elapsed_seconds
from resight.detector.track import Track, boxes_of
from resight.detector.tracker import Tracker
from resight.inference.detection import Detections, Query, Sight
from resight.v1.topics_pb2 import Source, Tracklet
from resight.wire import SECOND

# Yields each picture that needs the detector and is sent its detections, so that callers can batch them.
Steps = Generator[Query, Detections]

_SET_BACK_NS = SECOND  # less is jitter
_SPARSE_SECONDS = 1  # between frames, from which a passer-by may be in only one
_PANNING = 0.1  # share of the frame that changes, from which the camera itself may be moving


class Cascade:
    def __init__(self, source: Source, pace: Pace, sight: Sight) -> None:
        self._source = source
        self._planner = Planner(pace, sight)
        self._audit = Audit(source.camera) if sight.has_light else None
        self._tracker = Tracker()
        self._drafts: dict[Track, Draft] = {}
        self._ready: list[Tracklet] = []
        self._gate: Gate | None = None
        self._latest: Frame | None = None
        self._looked: Frame | None = None

    def take_tracklets(self) -> list[Tracklet]:
        ready, self._ready = self._ready, []
        return ready

    def recall(self, frames: Iterable[Frame]) -> None:
        """After a checkpoint, takes back the pixels of the last frame."""
        for frame in frames:
            if self._latest:
                self._latest.recall(frame)

    def wants(self, time_ns: int) -> bool:
        """Whether it would look at a frame of this time."""
        return not self._looked or self._planner.wants(self._tracker.tracks, self._looked.time_ns, time_ns)

    def watch(self, frames: Iterable[Frame], *, hurry: bool = False) -> Steps:
        self._planner.hurry = hurry
        for frame in frames:
            if self._latest and self._is_break(self._latest, frame):
                yield from self.finish()
            self._latest = frame
            if self.wants(frame.time_ns):
                yield from self._look(frame, last=False)

    def finish(self) -> Steps:
        """Follows everyone to the very last frame, and closes their tracklets."""
        if self._latest:
            yield from self._look(self._latest, last=True)
        for draft in self._drafts.values():
            self._ready += draft.revisions(closing=True)
        self._tracker, self._drafts = Tracker(), {}
        self._latest = self._looked = self._gate = None

    def _is_break(self, earlier: Frame, frame: Frame) -> bool:
        """Boxes of one frame size mean nothing in another, and no tracklet may end before it began."""
        set_back = earlier.time_ns - frame.time_ns > _SET_BACK_NS
        return frame.shape != earlier.shape or (self._source.live and set_back)

    def _look(self, frame: Frame, *, last: bool) -> Steps:
        first = not self._gate
        gate = self._gate = self._gate or Gate(frame)
        if self._looked and frame is not self._looked:
            self._follow(gate, self._looked, frame)
        self._looked = frame
        if look := self._planner.plan(gate, frame, self._tracker.tracks, first=first, last=last):
            self._observe(gate, look, (yield from look.take(self._audit)))
        for track in self._tracker.retire(frame):
            self._ready += self._drafts.pop(track).revisions(closing=True)
        for draft in self._drafts.values():
            self._ready += draft.revisions(closing=False)

    def _follow(self, gate: Gate, earlier: Frame, frame: Frame) -> None:
        tracks, seconds = self._tracker.tracks, elapsed_seconds(earlier.time_ns, frame.time_ns)
        stirred, share = gate.stirred(frame, boxes_of(tracks))
        for track, moving in zip(tracks, stirred.tolist(), strict=True):
            track.moving |= moving
        panning = self._planner.panning = share >= _PANNING
        self._tracker.carry(earlier, frame, seconds, panning=panning)
        for track, draft in self._drafts.items():
            if seconds >= _SPARSE_SECONDS:
                draft.believe()
            if track.moving or track.misses:
                draft.carry(frame, None if track.slipped else track.box)
            else:
                draft.stay(frame)

    def _observe(self, gate: Gate, look: Look, findings: Findings) -> None:
        frame = look.frame
        for seen in self._tracker.update(frame, findings):
            if seen.track not in self._drafts:
                place = sum(draft.first_frame == frame.number for draft in self._drafts.values())
                self._drafts[seen.track] = Draft(self._source, frame, place, seen.track.kind)
            self._drafts[seen.track].see(frame, seen)
        self._planner.settle(gate, look, findings, self._tracker.tracks)
