"""The cascade's cheapest step: what has changed since the detector last looked there?"""

import cv2
import numpy as np

from resight.boxes import Flags, Floats, cut, from_xywh
from resight.detector.frame import Frame, Grey

# In a blurred frame of about 256×192.
_CHANGED_LEVELS = 12  # of 255
_CHANGED_PIXELS = 4
_THINNEST = np.ones((2, 2), np.uint8)  # anything thinner is rain, a wire or noise
_JOINING = np.ones((5, 5), np.uint8)  # changes this near to each other are one
_SPARSE = np.s_[::8, ::8]
_MAX_GAIN = 1.3


class Gate:
    """Compares with what the detector saw, not with the previous frame, so that slow movement adds up."""

    def __init__(self, frame: Frame) -> None:
        self._seen = frame.blurred.copy()
        self._empty = frame.blurred.copy()  # the same, but with what was there before each track
        self._scale = np.tile(np.divide(self._seen.shape, frame.shape)[::-1], 2)

    def stirred(self, frame: Frame, boxes: Floats) -> tuple[Flags, float]:
        """Which boxes hold a change, and the share of the frame that does."""
        changed = _differing(self._levelled(frame), self._seen)
        counts = [np.count_nonzero(cut(changed, box)) for box in boxes * self._scale]
        return np.array(counts) >= _CHANGED_PIXELS, float(np.count_nonzero(changed) / changed.size)

    def novelties(self, frame: Frame, known: Floats) -> Floats:
        """A box around each change that lies outside the `known` boxes, and is not just their wake."""
        now = self._levelled(frame)
        changed = _differing(now, self._seen) & _differing(now, self._empty)
        for box in known * self._scale:
            cut(changed, box)[:] = 0
        changed = np.asarray(cv2.morphologyEx(changed, cv2.MORPH_OPEN, _THINNEST), np.uint8)
        if np.count_nonzero(changed) < _CHANGED_PIXELS:
            return np.zeros((0, 4))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(cv2.dilate(changed, _JOINING))
        large = np.bincount(labels[changed > 0].astype(int), minlength=count) >= _CHANGED_PIXELS
        return np.asarray(from_xywh(stats[large, :4]) / self._scale)

    def settle(self, frame: Frame, regions: Floats, occupied: Floats, doubts: Floats, *, whole: bool) -> None:
        """The detector has looked at these regions, and cleared up all but the `doubts`.

        A `whole` frame sets the exposure anew.
        """
        now = frame.blurred if whole else self._levelled(frame)
        seen, empty = self._seen.copy(), self._empty.copy()
        for region in regions * self._scale:
            cut(seen, region)[:] = cut(empty, region)[:] = cut(now, region)
        for box in doubts * self._scale:
            cut(seen, box)[:] = cut(self._seen, box)
        for box in np.vstack([occupied, doubts]) * self._scale:
            cut(empty, box)[:] = cut(self._empty, box)
        self._seen, self._empty = seen, empty

    def forget(self, frame: Frame, box: Floats) -> None:
        """Whatever shows here from now on is a change, until the detector has looked again."""
        box = box * self._scale
        cut(self._seen, box)[:] = cut(self._empty, box)[:] = cut(frame.blurred, box) ^ 128

    def _levelled(self, frame: Frame) -> Grey:
        """With a slight change of exposure undone, such as cameras make when someone walks in."""
        gain = float(np.median((self._seen[_SPARSE] + 1.0) / (frame.blurred[_SPARSE] + 1.0)))
        slight = 1 / _MAX_GAIN < gain < _MAX_GAIN
        return np.asarray(cv2.convertScaleAbs(frame.blurred, alpha=gain if slight else 1), np.uint8)


def _differing(first: Grey, second: Grey) -> Grey:
    return np.asarray(cv2.absdiff(first, second) > _CHANGED_LEVELS).view(np.uint8)
