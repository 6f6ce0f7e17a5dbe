"""The cascade's cheapest step: has anything moved?"""

import cv2

from resight.detector.frame import Frame

_CHANGED_LEVELS = 12  # of 255
_CHANGED_PIXELS = 4  # in a blurred frame of about 256×192


def has_changed(earlier: Frame, later: Frame) -> bool:
    """Compare with the frame last detected on, not the previous one, so that slow movement adds up."""
    return int((cv2.absdiff(earlier.blurred, later.blurred) > _CHANGED_LEVELS).sum()) >= _CHANGED_PIXELS
