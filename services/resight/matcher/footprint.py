"""Where and when a tracklet was, in terms that outlast a change of detector or of start time."""

import numpy as np

from resight.boxes import Floats, grown, overlaps
from resight.v1.topics_pb2 import Tracklet, View
from resight.wire import SECOND, unpack_box

_SAME = 0.5  # overlap from which two boxes are taken to show one person
_SAMPLES = 32
_UNSEEN_SECONDS = 1.0  # for which someone may be in view before or after their track
_JITTER_SECONDS = 0.1
_MARGIN = 0.15
_MARGIN_PER_SECOND = 2.0  # about a walking pace, in units of the root of a person's area
_USUAL_RATE = 30


def span_of(tracklet: Tracklet, *, live: bool) -> tuple[int, int]:
    """Its first and last moments: frames of a recording, but times of live video, whose count restarts."""
    if live:
        return tracklet.first_seen_ns, tracklet.last_seen_ns
    return tracklet.first_frame, tracklet.last_frame


class Footprint:
    def __init__(self, tracklet: Tracklet, *, live: bool) -> None:
        """The tracklet must have its whole path."""
        self._live, self._views = live, tracklet.views
        self.first, self.last = span_of(tracklet, live=live)
        seconds = (tracklet.last_seen_ns - tracklet.first_seen_ns) / SECOND
        self._second = SECOND if live else (self.last - self.first) / seconds if seconds else _USUAL_RATE
        self._second = self._second or _USUAL_RATE
        self.reach = round(_UNSEEN_SECONDS * self._second)
        boxes = {view.frame: view.box for view in tracklet.views} | {p.frame: p.box for p in tracklet.path}
        frames = sorted(boxes)
        known = {view.frame: self.moment_of(view) for view in tracklet.views} if live else {}
        known |= {tracklet.first_frame: self.first, tracklet.last_frame: self.last}
        self._moments = np.interp(frames, *np.array(sorted(known.items()), float).T)
        self._boxes = np.array([unpack_box(boxes[frame]) for frame in frames])

    def moment_of(self, view: View) -> int:
        return view.capture_time_ns if self._live else view.frame

    def around(self, moment: int) -> Floats | None:
        """A box that holds all of it, if it may have been in view."""
        beyond = max(self.first - moment, moment - self.last, 0)
        if beyond > self.reach:
            return None
        boxes = self._at(moment + np.array([-1, 0, 1]) * _JITTER_SECONDS * self._second)
        hull = np.concatenate([boxes[:, :2].min(0), boxes[:, 2:].max(0)])
        return grown(hull, _MARGIN + _MARGIN_PER_SECOND * beyond / self._second)

    def is_retraced_by(self, other: Footprint) -> bool:
        """Someone who only crosses its path, or walks beside it, does not retrace it."""
        moments = np.array([other.moment_of(view) for view in other._views], float)
        shown = self._coincides(moments, np.array([unpack_box(view.box) for view in other._views]))
        if shown.mean() > 0.5:  # so the other's vector is mostly this one's
            return True
        first, last = max(self.first, other.first), min(self.last, other.last)
        if 2 * (last - first) < min(self.last - self.first, other.last - other.first):
            return False
        moments = np.linspace(first, last, _SAMPLES)
        return bool(self._coincides(moments, other._at(moments)).mean() > 0.5)

    def _coincides(self, moments: Floats, boxes: Floats) -> Floats:
        during = (moments >= self.first) & (moments <= self.last)
        return np.asarray(during & (overlaps(self._at(moments), boxes).diagonal() >= _SAME), float)

    def _at(self, moments: Floats) -> Floats:
        return np.stack([np.interp(moments, self._moments, side) for side in self._boxes.T], -1)
