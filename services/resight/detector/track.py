"""What is believed of one person or vehicle: where it is, how it moves and how it looks."""

import math
from collections.abc import Sequence

import numpy as np

from resight.boxes import Flags, Floats, areas, centres, sizes

# Distances are in units of a track's extent, the root of its box's area: about a metre for a person.
DETECTION_NOISE = 0.1
_FIRST_SPEED = 1.5  # a second
_ACCELERATION = 0.7  # change of speed in a second
_FLOW_NOISE = 1.0  # of a speed by optical flow, whose errors repeat from frame to frame
_WALKING, _RUNNING = 0.5, 2.5
_STUCK = 0.3  # share of its speed, below which flow has caught on something in front of it
_FIRST_STEADINESS = 0.9
_SIZE_RATE = 0.5
_LOOKS_RATE = 0.25
_CORNERS = np.array([[-0.5], [0.5]])


class Track:
    """A constant-velocity Kalman filter on the centre, and beside it the centre as optical flow carried it.

    Flow follows turns that the filter misses, but sticks to whatever passes in front, so both are kept.
    """

    def __init__(self, kind: str, box: Floats, looks: Floats, cut: Flags) -> None:
        self.kind = kind
        self.cut = cut  # the sides at which the frame cut its last box off
        self.looks = looks
        self.size = sizes(box).astype(float)
        self.centre = centres(box).astype(float)
        self.carried = self._seen_at = self.centre.copy()
        self.velocity = np.zeros(2)
        self.covariance = np.diag([DETECTION_NOISE**2, _FIRST_SPEED**2])  # the same for both axes
        self.steadiness = _FIRST_STEADINESS  # how like the earlier boxes the last one was in height, up to 1
        self.hits = 1
        self.misses = 0  # detections in a row without it
        self.unseen_seconds = 0.0
        self.confident = True  # its last detection was
        self.moving = False  # its pixels have changed since then
        self.stood = False  # it kept its place when last seen, or has done so since
        self.slipped = False  # optical flow has lost it since then

    @property
    def extent(self) -> float:
        return math.sqrt(self.size[0] * self.size[1])

    @property
    def box(self) -> Floats:
        return np.ravel(self.carried + self.size * _CORNERS)

    @property
    def last_box(self) -> Floats:
        """Where it was last seen."""
        return np.ravel(self._seen_at + self.size * _CORNERS)

    @property
    def is_under_way(self) -> bool:
        """A parked car's pixels change too, when someone walks past it."""
        return self.moving and bool(
            np.linalg.norm(self.carried - self._seen_at) > DETECTION_NOISE * self.extent
        )

    @property
    def is_active(self) -> bool:
        """Else a change in or around its box is someone else, such as a driver who gets out."""
        parked = self.kind == "vehicle" and self.stood and not self.is_under_way
        return self.moving and not self.misses and not parked

    @property
    def places(self) -> Floats:
        """Where its centre may be. One that stood may be there still, whatever flow saw pass in front."""
        return np.array([self.centre, self.carried, *[self._seen_at] * self.stood])

    @property
    def is_fast(self) -> bool:
        """Or may be, since its speed is not yet known."""
        return self.hits == 1 or math.hypot(*self.velocity) > _RUNNING * self.extent

    def advance(self, seconds: float, *, zoom: float, pan: Floats, shift: Floats | None) -> None:
        if shift is not None:
            own_shift, speed = shift - (zoom - 1) * self.carried - pan, np.linalg.norm(self.velocity)
            if speed > _WALKING * self.extent and np.linalg.norm(own_shift) < _STUCK * speed * seconds:
                shift = None
        self.size *= zoom
        self.velocity *= zoom
        self.centre = zoom * self.centre + pan + seconds * self.velocity
        if shift is None:
            self.slipped = True
            self.carried = zoom * self.carried + pan + seconds * self.velocity
        else:
            self.carried = self.carried + shift
        step = np.array([[1, seconds], [0, 1]])
        noise = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self.covariance = step @ self.covariance @ step.T + _ACCELERATION**2 * noise
        self.unseen_seconds += seconds
        if shift is not None:
            self._measure(1, own_shift / seconds - self.velocity, _FLOW_NOISE)

    def _measure(self, order: int, surprise: Floats, noise: float) -> None:
        """Updates the filter with a position (order 0) or a velocity (1)."""
        gain = self.covariance[order] / (self.covariance[order, order] + noise**2)
        self.centre = self.centre + gain[0] * surprise
        self.velocity = self.velocity + gain[1] * surprise
        self.covariance = self.covariance - np.outer(gain, self.covariance[order])

    def reveal(self, boxes: Floats, cut: Flags) -> tuple[Floats, Flags]:
        """How far the centre moves just because more or less is in view, and the axes on which that can be.

        The box of someone who comes into view grows, and only its free side tells where they are.
        """
        either = cut | self.cut
        direction = either[..., 2:].astype(int) - either[..., :2]
        return direction * (sizes(boxes) - self.size) / 2, either[..., 2:] | either[..., :2]

    def correct(self, box: Floats, looks: Floats, cut: Flags, *, hidden: float) -> None:
        """`hidden` is the share of the box that others overlap, which makes it less telling."""
        drift, open_axes = self.reveal(box, cut)
        newly_seen = (1 - self.size.prod() / areas(box)) * open_axes.any()
        heights = sizes(box)[1], self.size[1]
        self.steadiness = float(min(heights) / max(heights))
        self.stood = math.dist(centres(box), self._seen_at) < DETECTION_NOISE * self.extent
        self.centre, self.cut = self.centre + drift, cut
        self._measure(0, centres(box) - self.centre, DETECTION_NOISE * (1 + hidden))
        self.carried = self._seen_at = self.centre.copy()
        self.size += np.where(open_axes, 1, _SIZE_RATE) * (sizes(box) - self.size)
        self.hits += 1
        self.looks = self.looks + max(_LOOKS_RATE, 1 / self.hits, newly_seen) * (1 - hidden) ** 2 * (
            looks - self.looks
        )
        self.looks /= np.linalg.norm(self.looks)
        self.misses, self.unseen_seconds = 0, 0.0
        self.moving = self.slipped = False

    def rest(self) -> None:
        """Nothing in its box has changed, so it is still there."""
        self.velocity = np.zeros(2)
        self.stood = True


def boxes_of(tracks: Sequence[Track]) -> Floats:
    return np.array([track.box for track in tracks]).reshape(-1, 4)
