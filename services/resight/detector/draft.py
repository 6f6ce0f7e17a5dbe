"""A tracklet while it grows: its path, its views, and when to tell of them."""

import hashlib
import zlib
from typing import NamedTuple

import numpy as np

from resight.boxes import Floats, areas, clipped
from resight.detector.frame import Frame
from resight.detector.tracker import Observation
from resight.detector.views import BestViews
from resight.v1.topics_pb2 import Source, Tracklet
from resight.v1.types_pb2 import PathPoint
from resight.wire import SECOND, pack_box, pack_kind

_SOONEST_REVISION_NS, _LATEST_REVISION_NS = 2 * SECOND, 30 * SECOND
_TRAIL_EVERY = 2
_CLEAR_GLIMPSE = 0.97  # a lone detection with this score, and overlapping nobody, is believed


class _Step(NamedTuple):
    frame: int
    time_ns: int
    box: Floats


class Draft:
    def __init__(self, source: Source, frame: Frame, place: int, kind: str) -> None:
        """`place` is its rank among the tracklets that start in this frame."""
        self._views = BestViews()
        self._path: list[PathPoint] = []
        self._trail: list[_Step] = []  # where flow has carried it since it was last seen
        self._box: Floats
        self._believed = False
        self._live = source.live
        self._due_ns = frame.time_ns + (0 if source.live else _LATEST_REVISION_NS)
        # Live frames are counted anew after each break, and a sender's clock may repeat itself.
        first = f"{frame.time_ns} {zlib.crc32(frame.blurred.data)}" if source.live else frame.number
        self._head = Tracklet(
            id=hashlib.sha256(f"{source.id} {first} {place}".encode()).hexdigest()[:32],
            kind=pack_kind(kind),
            first_frame=frame.number,
            first_seen_ns=frame.time_ns,
            frame_height=frame.shape[0],
            frame_width=frame.shape[1],
        )

    @property
    def first_frame(self) -> int:
        return self._head.first_frame

    def see(self, frame: Frame, seen: Observation) -> None:
        self._join_trail(frame, seen.box)
        self._box = seen.box
        self._believed = seen.track.hits > 1 or (seen.score >= _CLEAR_GLIMPSE and not seen.hidden)
        self._views.offer(frame, seen)
        self.stay(frame)

    def believe(self) -> None:
        """There is no chance of a second look, so one must do."""
        self._believed = True

    def carry(self, frame: Frame, box: Floats | None) -> None:
        """Optical flow puts it here, or has lost it."""
        if box is not None:
            self._trail.append(_Step(frame.number, frame.time_ns, box))
        elif self._trail:  # they were there until now, whether or not they are found again
            self._follow_trail(self._trail, np.zeros(4))
            self._trail = []

    def _join_trail(self, frame: Frame, box: Floats) -> None:
        """The trail ends at this frame. Its error there is shared out along it."""
        trail, self._trail = self._trail, []
        if len(trail) > 1 and trail[-1].frame == frame.number:
            error = (box - trail[-1].box) / (frame.number - self._head.last_frame)
            self._follow_trail(trail[:-1], error)

    def _follow_trail(self, trail: list[_Step], error_a_frame: Floats) -> None:
        head, start = self._head, self._head.last_frame
        for step in trail[(len(trail) - 1) % _TRAIL_EVERY :: _TRAIL_EVERY]:
            box = clipped(
                step.box + error_a_frame * (step.frame - start), (head.frame_height, head.frame_width)
            )
            if areas(box):
                self._path.append(PathPoint(frame=step.frame, box=pack_box(box)))
                head.last_frame, head.last_seen_ns = step.frame, step.time_ns

    def stay(self, frame: Frame) -> None:
        """It is where it was last seen."""
        point = PathPoint(frame=frame.number, box=pack_box(self._box))
        if self._path and self._path[-1].frame == point.frame:
            self._path.pop()
        if len(self._path) >= 2 and self._path[-2].box == self._path[-1].box == point.box:
            self._path.pop()
        self._path.append(point)
        self._head.last_frame, self._head.last_seen_ns = frame.number, frame.time_ns

    def revisions(self, *, closing: bool) -> list[Tracklet]:
        """The next revision, if one is due. Live ones come early, and then ever more rarely."""
        head = self._head
        if not self._believed or not (closing or head.last_seen_ns >= self._due_ns):
            return []
        age_ns = head.last_seen_ns - head.first_seen_ns
        wait_ns = max(3 * age_ns, _SOONEST_REVISION_NS) if self._live else _LATEST_REVISION_NS
        self._due_ns = head.last_seen_ns + min(wait_ns, _LATEST_REVISION_NS)
        head.revision += 1
        tracklet = Tracklet(
            closed=closing, path=self._path, views=self._views.views, scene_jpeg=self._views.scene_jpeg
        )
        tracklet.MergeFrom(head)
        self._path = []
        return [tracklet]
