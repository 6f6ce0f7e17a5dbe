"""The heavy detector's watch over a light one, on one camera."""

import logging

import numpy as np

from resight.boxes import overlaps
from resight.inference.detection import Detections
from resight.wire import SECOND

log = logging.getLogger(__name__)

_ROUTINE_NS = 10 * SECOND
_IN_DOUBT_NS = 2 * SECOND
_SAME_BOX = 0.25
_EXTRA = 0.3  # what a box of the light one alone counts; in a mosaic, the heavy one misses some too
_MEMORY = 0.9  # what each box leaves of the agreement so far
_DRIFTED, _SUSPECT, _RECOVERED = 0.65, 0.82, 0.9


class Audit:
    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._agreement = 1.0
        self._trusted = True
        self._last_ns = 0

    def is_due(self, time_ns: int, *, doubt: bool) -> bool:
        """After a disagreement, every doubt goes to the heavy detector."""
        if not self._trusted or (doubt and self._agreement < _SUSPECT):
            return True
        return abs(time_ns - self._last_ns) >= (_IN_DOUBT_NS if doubt else _ROUTINE_NS)

    def compare(self, light: Detections, heavy: Detections, time_ns: int) -> None:
        """A confident box of either should have a twin, if only a weak one, among the other's."""
        self._last_ns = time_ns
        twins = (overlaps(light.boxes, heavy.boxes) >= _SAME_BOX) & (light.kinds[:, None] == heavy.kinds)
        found = twins.any(0)[heavy.confident]
        if count := len(found) + _EXTRA * np.count_nonzero(light.confident & ~twins.any(1)):
            self._agreement += float((1 - _MEMORY**count) * (found.sum() / count - self._agreement))
        if self._trusted and self._agreement < _DRIFTED:
            self._trusted = False
            log.warning(
                "The light detector errs on camera %s, so the heavy one takes over; distil again with its "
                "footage.",
                self._camera,
            )
        elif not self._trusted and self._agreement >= _RECOVERED:
            self._trusted = True
            log.info("The light detector is right again on camera %s, and takes it back.", self._camera)
