"""Fits pictures to a model's input: stretched, or letterboxed on grey."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from resight.boxes import Floats
from resight.inference.bundle import Preprocessing
from resight.pictures import Picture, resize

GREY = 114  # what YOLOX and Ultralytics pad with


def stretched(pictures: Iterable[Picture], height: int, width: int) -> Picture:
    return np.stack([resize(picture, height=height, width=width) for picture in pictures])


def fit(
    pictures: Sequence[Picture], height: int, width: int, preprocessing: Preprocessing
) -> tuple[Picture, Floats]:
    """The batch, and the box that each picture fills in it, as fractions of the input."""
    if not preprocessing.letterbox:
        return stretched(pictures, height, width), np.tile([0.0, 0.0, 1.0, 1.0], (len(pictures), 1))
    batch = np.full((len(pictures), height, width, 3), GREY, np.uint8)
    windows = []
    for canvas, picture in zip(batch, pictures, strict=True):
        scale = min(height / picture.shape[0], width / picture.shape[1])
        rows, columns = (max(1, round(side * scale)) for side in picture.shape[:2])
        centred = preprocessing.letterbox == "centre"
        top, left = ((height - rows) // 2, (width - columns) // 2) if centred else (0, 0)
        # Bilinear even when shrinking, as these models were served by their makers.
        canvas[top : top + rows, left : left + columns] = cv2.resize(picture, (columns, rows))
        windows.append((left, top, left + columns, top + rows))
    return batch, np.array(windows) / [width, height, width, height]
