"""One source's way from frames to tracklets, doing the cheapest thing that suffices for each frame."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass

from resight.detector.draft import Draft
from resight.detector.frame import Frame
from resight.detector.gate import has_changed
from resight.detector.track import Track
from resight.detector.tracker import Tracker
from resight.inference.detection import Detections
from resight.pictures import Picture
from resight.v1.topics_pb2 import Source, Tracklet
from resight.wire import SECOND

# Yields each picture that needs the detector and is sent its detections, so that callers can batch them.
Steps = Generator[Picture, Detections]

_HASTE = 2  # in a hurry, every interval is this many times as long
_GAP_SECONDS = 10


@dataclass(frozen=True)
class Pace:
    """In seconds of footage, so that a file's result never depends on the machine's load."""

    look_seconds: float = 0.075  # frames closer together are not even converted
    detect_seconds: float = 0.4  # while something moves
    audit_seconds: float = 5.0  # while nothing does


class Cascade:
    def __init__(self, source: Source, pace: Pace) -> None:
        self._source = source
        self._pace = pace
        self._tracker = Tracker()
        self._drafts: dict[Track, Draft] = {}
        self._ready: list[Tracklet] = []
        self._latest: Frame | None = None
        self._looked: Frame | None = None
        self._detected: Frame | None = None
        self._haste = 1
        self._moved = False  # since the last detection

    def take_tracklets(self) -> list[Tracklet]:
        ready, self._ready = self._ready, []
        return ready

    def recall(self, frames: Iterable[Frame]) -> None:
        """After a checkpoint, takes back the pixels of the last frame."""
        for frame in frames:
            if self._latest:
                self._latest.recall(frame)

    def watch(self, frames: Iterable[Frame], *, hurry: bool = False) -> Steps:
        self._haste = _HASTE if hurry else 1
        for frame in frames:
            if self._latest and self._is_break(self._latest, frame):
                yield from self.finish()
            self._latest = frame
            if not self._looked or _elapsed(self._looked, frame) >= self._haste * self._pace.look_seconds:
                yield from self._look(frame, last=False)

    def finish(self) -> Steps:
        """Follows everyone to the very last frame, and closes their tracklets."""
        if self._latest and self._latest is not self._detected and self._drafts:
            yield from self._look(self._latest, last=True)
        for draft in self._drafts.values():
            self._ready += draft.revisions(closing=True)
        self._tracker, self._drafts = Tracker(), {}
        self._latest = self._looked = self._detected = None

    def _is_break(self, earlier: Frame, frame: Frame) -> bool:
        """Boxes of one frame size mean nothing in another, nor do they after a gap in live video."""
        return frame.shape != earlier.shape or (self._source.live and _elapsed(earlier, frame) > _GAP_SECONDS)

    def _look(self, frame: Frame, *, last: bool) -> Steps:
        due = True
        if self._looked and self._detected:
            self._moved = self._moved or has_changed(self._detected, frame)
            if frame is not self._looked:
                self._follow(self._looked, frame)
            unsure = self._moved or any(1 in (track.hits, track.misses) for track in self._drafts)
            wait = self._pace.detect_seconds if unsure else self._pace.audit_seconds
            due = (last and self._moved) or _elapsed(self._detected, frame) >= self._haste * wait
        self._looked = frame
        if due:
            self._observe(frame, (yield frame.picture))
        if due or not self._moved:
            for track in self._tracker.retire(frame):
                self._ready += self._drafts.pop(track).revisions(closing=True)
            for draft in self._drafts.values():
                self._ready += draft.revisions(closing=False)

    def _follow(self, earlier: Frame, frame: Frame) -> None:
        seconds = _elapsed(earlier, frame)
        if self._moved:
            self._tracker.carry(earlier, frame, seconds)
            return
        for track, draft in self._drafts.items():
            track.rest(seconds)
            if not track.misses:
                draft.stay(frame)

    def _observe(self, frame: Frame, found: Detections) -> None:
        self._detected, self._moved = frame, False
        known = len(self._drafts)
        for seen in self._tracker.update(frame, found):
            if seen.track not in self._drafts:
                self._drafts[seen.track] = Draft(
                    self._source, frame, len(self._drafts) - known, seen.track.kind
                )
            self._drafts[seen.track].see(frame, seen)


def _elapsed(earlier: Frame, later: Frame) -> float:
    """In seconds, and a little generous, since containers round their timestamps to a millisecond."""
    return abs(later.time_ns - earlier.time_ns) / SECOND + 1e-3
