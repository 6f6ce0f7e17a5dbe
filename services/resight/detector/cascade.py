"""One source's way from frames to tracklets, doing the cheapest thing that suffices for each frame."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from itertools import compress

import numpy as np

from resight.boxes import Flags, Floats, grown, shares_within
from resight.detector.attention import NEAR, in_doubt, is_at_edge, large_novelties, much_shrunk, regions_for
from resight.detector.audit import Audit
from resight.detector.draft import Draft
from resight.detector.frame import Frame
from resight.detector.gate import Gate
from resight.detector.looking import Findings, Look
from resight.detector.mosaic import Mosaic
from resight.detector.track import Track, boxes_of
from resight.detector.tracker import Tracker
from resight.inference.detection import Detections, Query, Sight, frame_scale
from resight.v1.topics_pb2 import Source, Tracklet
from resight.wire import SECOND

# Yields each picture that needs the detector and is sent its detections, so that callers can batch them.
Steps = Generator[Query, Detections]

_HASTE = 2  # in a hurry, every interval is this many times as long
_GAP_SECONDS = 10
_PANNING = 0.1  # share of the frame that changes, from which the camera itself may be moving
_STANDING = 3  # one who stays in place is left alone this many times as long
_ROUNDING = 1e-3  # containers round their timestamps to a millisecond
_LEAD_MARGIN = 0.6


@dataclass(frozen=True)
class Pace:
    """In seconds of footage, so that a file's result never depends on the machine's load."""

    look_seconds: float = 0.075  # frames closer together are not even converted
    flow_seconds: float = 0.14  # the same while flow follows people at a walk, and a fixed camera
    confirm_seconds: float = 0.25  # from a first detection to the second
    alert_seconds: float = 0.35  # while someone comes or goes, the camera moves, or a large thing is a puzzle
    detect_seconds: float = 0.55  # for something new, or a track in doubt
    follow_seconds: float = 1.6  # for a track that flow is sure of
    audit_seconds: float = 60.0  # for the whole frame, whatever has changed


class Cascade:
    def __init__(self, source: Source, pace: Pace, sight: Sight) -> None:
        self._source = source
        self._pace = pace
        self._sight = sight
        self._audit = Audit(source.camera) if sight.has_light else None
        self._tracker = Tracker()
        self._drafts: dict[Track, Draft] = {}
        self._ready: list[Tracklet] = []
        self._leads: Floats = np.zeros((0, 4))
        self._gate: Gate | None = None
        self._latest: Frame | None = None
        self._looked: Frame | None = None
        self._detected_ns = self._audited_ns = 0
        self._panning = False
        self._puzzled = False  # the last look had something large to account for, and took the whole frame
        self._glanced = False  # the last look was too coarse to say that nobody else is there
        self._haste = 1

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
        return not self._looked or self._has_passed(self._blink_seconds(), self._looked.time_ns, time_ns)

    def watch(self, frames: Iterable[Frame], *, hurry: bool = False) -> Steps:
        self._haste = _HASTE if hurry else 1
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
        self._leads = self._leads[:0]

    def _is_break(self, earlier: Frame, frame: Frame) -> bool:
        """Boxes of one frame size mean nothing in another, nor do they after a gap in live video."""
        gap = _elapsed(earlier.time_ns, frame.time_ns) > _GAP_SECONDS
        return frame.shape != earlier.shape or (self._source.live and gap)

    def _has_passed(self, seconds: float, since_ns: int, now_ns: int) -> bool:
        return _elapsed(since_ns, now_ns) >= self._haste * seconds

    def _look(self, frame: Frame, *, last: bool) -> Steps:
        thorough = not self._gate or self._has_passed(
            self._pace.audit_seconds, self._audited_ns, frame.time_ns
        )
        gate = self._gate = self._gate or Gate(frame)
        if self._looked and frame is not self._looked:
            self._follow(gate, self._looked, frame)
        self._looked = frame
        look = None
        if thorough:
            look, self._audited_ns = Look(frame, None), frame.time_ns
        elif last or self._has_passed(self._rest_seconds(frame), self._detected_ns, frame.time_ns):
            look = self._plan(gate, frame, last=last)
        if look:
            findings = yield from look.take(self._audit, thorough=thorough)
            self._puzzled = findings.whole and len(look.insisted) > 0
            self._observe(gate, frame, findings)
        for track in self._tracker.retire(frame):
            self._ready += self._drafts.pop(track).revisions(closing=True)
        for draft in self._drafts.values():
            self._ready += draft.revisions(closing=False)

    def _blink_seconds(self) -> float:
        """Between two looks."""
        walking = any(track.velocity.any() for track in self._drafts)
        fast = self._panning or any(track.is_fast for track in self._drafts)
        return self._pace.flow_seconds if walking and not fast else self._pace.look_seconds

    def _rest_seconds(self, frame: Frame) -> float:
        """Between two detections."""
        present = [track for track in self._drafts if not track.misses]
        if self._glanced or any(track.hits == 1 for track in present):
            return self._pace.confirm_seconds
        crossing = any(is_at_edge(track, frame.shape) and track.is_under_way for track in present)
        return (
            self._pace.alert_seconds
            if crossing or self._panning or self._puzzled
            else self._pace.detect_seconds
        )

    def _follow(self, gate: Gate, earlier: Frame, frame: Frame) -> None:
        tracks = self._tracker.tracks
        stirred, share = gate.stirred(frame, boxes_of(tracks))
        for track, moving in zip(tracks, stirred.tolist(), strict=True):
            track.moving |= moving
        self._panning = share >= _PANNING
        self._tracker.carry(earlier, frame, _elapsed(earlier.time_ns, frame.time_ns), panning=self._panning)
        for track, draft in self._drafts.items():
            if track.moving or track.misses:
                draft.carry(frame, None if track.slipped else track.box)
            else:
                draft.stay(frame)

    def _plan(self, gate: Gate, frame: Frame, *, last: bool) -> Look | None:
        """None if nothing needs the detector."""
        tracks = self._tracker.tracks
        present = boxes_of([track for track in tracks if not track.misses])
        novelties = np.vstack([gate.novelties(frame, grown(present, NEAR)), self._leads])
        due, may_glance = self._due(frame, last=last), not (self._glanced or last)
        self._glanced = False
        if not due.any() and not len(novelties):
            return None
        expected = np.vstack([novelties, boxes_of(tracks)[due]])
        if not self._sight.frame_pixels:
            return Look(frame, None, expected)
        scale, shape = frame_scale(self._sight.frame_pixels, frame.shape), frame.shape
        large = large_novelties(novelties, scale=scale)
        self._glanced = may_glance and len(large) > 0
        regions, scales = regions_for(
            tracks, due, novelties, scale=scale, frame_shape=shape, glance=self._glanced
        )
        shrunk = much_shrunk([*compress(tracks, due)], scale=scale, frame_shape=shape)
        mosaic = Mosaic.of(regions, scales, shape) if len(regions) else None
        return Look(frame, mosaic, expected, np.vstack([large, shrunk]))

    def _due(self, frame: Frame, *, last: bool) -> Flags:
        tracks, patience = self._tracker.tracks, self._haste * self._pace.follow_seconds
        if last:
            return np.array([track.moving and not track.misses for track in tracks], bool)
        stale = [
            track.moving
            and not track.misses
            and track.unseen_seconds + _ROUNDING >= patience * (1 if track.is_under_way else _STANDING)
            for track in tracks
        ]
        return np.asarray(in_doubt(tracks, frame.shape) | np.array(stale, bool))

    def _observe(self, gate: Gate, frame: Frame, findings: Findings) -> None:
        self._detected_ns = frame.time_ns
        self._glanced &= not findings.whole
        for seen in self._tracker.update(frame, findings):
            if seen.track not in self._drafts:
                place = sum(draft.first_frame == frame.number for draft in self._drafts.values())
                self._drafts[seen.track] = Draft(self._source, frame, place, seen.track.kind)
            self._drafts[seen.track].see(frame, seen)
        present = [track for track in self._drafts if not track.misses]
        occupied = grown(boxes_of(present), NEAR)
        regions = findings.found.boxes if self._glanced else findings.regions
        gate.settle(frame, regions, occupied, whole=findings.whole)
        followed = grown(boxes_of([track for track in present if not track.slipped]), NEAR)
        self._leads = grown(findings.leads[shares_within(findings.leads, followed) < 0.5], _LEAD_MARGIN)


def _elapsed(since_ns: int, now_ns: int) -> float:
    return abs(now_ns - since_ns) / SECOND + _ROUNDING
