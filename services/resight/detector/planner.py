"""When a source's frames need looking at, and where the detector must look in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from resight.boxes import Flags, Floats, grown, shares_within
from resight.detector.attention import NEAR, in_doubt, is_at_edge, large_novelties, much_shrunk, regions_for
from resight.detector.frame import Frame
from resight.detector.gate import Gate
from resight.detector.looking import Findings, Look
from resight.detector.mosaic import Mosaic
from resight.detector.track import Track, boxes_of
from resight.inference.detection import Sight, frame_scale
from resight.wire import SECOND

_HASTE = 2  # in a hurry, every interval is this many times as long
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


class Planner:
    def __init__(self, pace: Pace, sight: Sight) -> None:
        self.hurry = False
        self.panning = False
        self._pace = pace
        self._sight = sight
        self._leads: Floats = np.zeros((0, 4))
        self._detected_ns = self._audited_ns = 0
        self._puzzled = False  # the last look had something large to account for, and took the whole frame
        self._glanced = False  # the last look was too coarse to say that nobody else is there

    def wants(self, tracks: Sequence[Track], looked_ns: int, time_ns: int) -> bool:
        """Whether a frame of this time is worth converting."""
        walking = any(track.velocity.any() for track in tracks)
        fast = self.panning or any(track.is_fast for track in tracks)
        seconds = self._pace.flow_seconds if walking and not fast else self._pace.look_seconds
        return self._has_passed(seconds, looked_ns, time_ns)

    def plan(
        self, gate: Gate, frame: Frame, tracks: Sequence[Track], *, first: bool, last: bool
    ) -> Look | None:
        """None if nothing needs the detector."""
        if first or self._has_passed(self._pace.audit_seconds, self._audited_ns, frame.time_ns):
            self._audited_ns = frame.time_ns
            return Look(frame, None, thorough=True)
        if last or self._has_passed(self._rest_seconds(frame, tracks), self._detected_ns, frame.time_ns):
            return self._where_needed(gate, frame, tracks, last=last)
        return None

    def settle(self, gate: Gate, look: Look, findings: Findings, tracks: Sequence[Track]) -> None:
        """Notes what a look has cleared up, once the tracks have taken its findings."""
        self._detected_ns = look.frame.time_ns
        self._puzzled = findings.whole and len(look.insisted) > 0
        self._glanced &= not findings.whole
        present = [track for track in tracks if not track.misses]
        regions = findings.found.boxes if self._glanced else findings.regions
        gate.settle(
            look.frame, regions, grown(boxes_of(present), NEAR), findings.doubts, whole=findings.whole
        )
        for track in tracks:
            if track.stood and track.misses == 1:  # perhaps only hidden, and by now a part of the background
                gate.forget(look.frame, track.last_box)
        followed = grown(boxes_of([track for track in present if not track.slipped]), NEAR)
        self._leads = grown(findings.leads[shares_within(findings.leads, followed) < 0.5], _LEAD_MARGIN)

    @property
    def _haste(self) -> int:
        return _HASTE if self.hurry else 1

    def _has_passed(self, seconds: float, since_ns: int, now_ns: int) -> bool:
        return elapsed_seconds(since_ns, now_ns) >= self._haste * seconds

    def _rest_seconds(self, frame: Frame, tracks: Sequence[Track]) -> float:
        """Between two detections."""
        present = [track for track in tracks if not track.misses]
        if self._glanced or any(track.hits == 1 for track in present):
            return self._pace.confirm_seconds
        crossing = any(is_at_edge(track, frame.shape) and track.is_under_way for track in present)
        alert = crossing or self.panning or self._puzzled
        return self._pace.alert_seconds if alert else self._pace.detect_seconds

    def _where_needed(self, gate: Gate, frame: Frame, tracks: Sequence[Track], *, last: bool) -> Look | None:
        active = boxes_of([track for track in tracks if track.is_active])
        novelties = np.vstack([gate.novelties(frame, grown(active, NEAR)), self._leads])
        due, may_glance = self._due(frame, tracks, last=last), not (self._glanced or last)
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

    def _due(self, frame: Frame, tracks: Sequence[Track], *, last: bool) -> Flags:
        if last:
            return np.array([track.moving and not track.misses for track in tracks], bool)
        patience = self._haste * self._pace.follow_seconds
        stale = [
            track.moving
            and not track.misses
            and track.unseen_seconds + _ROUNDING >= patience * (1 if track.is_under_way else _STANDING)
            for track in tracks
        ]
        return np.asarray(in_doubt(tracks, frame.shape) | np.array(stale, bool))


def elapsed_seconds(since_ns: int, now_ns: int) -> float:
    """Never zero, nor negative when a camera's clock is set back."""
    return abs(now_ns - since_ns) / SECOND + _ROUNDING
