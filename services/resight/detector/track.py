"""What is believed of one person or vehicle: where it is, how it moves and how it looks."""

import numpy as np

from resight.boxes import Flags, Floats, areas, centres, sizes

# Distances are in units of a track's extent, the root of its box's area: about a metre for a person.
DETECTION_NOISE = 0.1
_FIRST_SPEED = 1.5  # a second
_ACCELERATION = 0.7  # change of speed in a second
_FIRST_STEADINESS = 0.9
_SIZE_RATE = 0.5
_LOOKS_RATE = 0.25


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
        self.carried = self.centre.copy()
        self.velocity = np.zeros(2)
        self.covariance = np.diag([DETECTION_NOISE**2, _FIRST_SPEED**2])  # the same for both axes
        self.steadiness = _FIRST_STEADINESS  # how like the earlier boxes the last one was in height, up to 1
        self.hits = 1
        self.misses = 0  # detections in a row without it
        self.unseen_seconds = 0.0

    @property
    def extent(self) -> float:
        return float(np.sqrt(self.size.prod()))

    @property
    def box(self) -> Floats:
        return np.concatenate([self.carried - self.size / 2, self.carried + self.size / 2])

    def advance(self, seconds: float, *, zoom: float, pan: Floats, shift: Floats | None) -> None:
        self.size *= zoom
        self.velocity *= zoom
        self.centre = zoom * self.centre + pan + seconds * self.velocity
        if shift is None:
            self.carried = zoom * self.carried + pan + seconds * self.velocity
        else:
            self.carried = self.carried + shift
        step = np.array([[1, seconds], [0, 1]])
        noise = np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self.covariance = step @ self.covariance @ step.T + _ACCELERATION**2 * noise
        self.unseen_seconds += seconds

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
        self.centre, self.cut = self.centre + drift, cut
        gain = self.covariance[0] / (self.covariance[0, 0] + (DETECTION_NOISE * (1 + hidden)) ** 2)
        surprise = centres(box) - self.centre
        self.centre = self.centre + gain[0] * surprise
        self.velocity = self.velocity + gain[1] * surprise
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        self.carried = self.centre.copy()
        self.size += np.where(open_axes, 1, _SIZE_RATE) * (sizes(box) - self.size)
        self.hits += 1
        self.looks = self.looks + max(_LOOKS_RATE, 1 / self.hits, newly_seen) * (1 - hidden) ** 2 * (
            looks - self.looks
        )
        self.looks /= np.linalg.norm(self.looks)
        self.misses, self.unseen_seconds = 0, 0.0

    def rest(self, seconds: float) -> None:
        """Nothing in the scene moved, so whoever was seen is still there."""
        if self.misses:
            self.unseen_seconds += seconds
        else:
            self.velocity = np.zeros(2)
