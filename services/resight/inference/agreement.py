"""Whether an engine's outputs are close enough to the original model's."""

import numpy as np

from resight.boxes import overlaps
from resight.inference.bundle import Arrays, Manifest

MIN_COSINE = 0.99
MIN_OVERLAP = 0.8
SCORE_SLACK = 0.25  # reduced precision may move a borderline score by this much


def disagreement(manifest: Manifest, expected: Arrays, actual: Arrays) -> str | None:
    """Says how the outputs differ, or returns None if they agree."""
    if not all(np.isfinite(output).all() for output in actual.values()):
        return "its output holds NaN or infinity"
    if manifest.task == "embedder":
        cosine = lowest_cosine(expected, actual)
        return None if cosine >= MIN_COSINE else f"a vector has cosine {cosine:.3f} with the expected one"
    for verb, first, second in (("misses", expected, actual), ("invents", actual, expected)):
        if count := _unmatched(manifest, first, second):
            return f"it {verb} {count} confident detections"
    return None


def lowest_cosine(expected: Arrays, actual: Arrays) -> float:
    first, second = expected["vectors"], actual["vectors"]
    lengths = np.linalg.norm(first, axis=1) * np.linalg.norm(second, axis=1)
    return float(((first * second).sum(1) / np.maximum(lengths, 1e-12)).min())


def _unmatched(manifest: Manifest, first: Arrays, second: Arrays) -> int:
    """Counts the confident boxes of `first` that have no twin in `second`."""
    count = 0
    for picture in range(len(first["boxes"])):
        for column, threshold in enumerate(manifest.thresholds.values()):
            scores = first["scores"][picture, :, column]
            confident = scores >= threshold  # a YOLO has too many boxes to pair them all
            near = overlaps(first["boxes"][picture, confident], second["boxes"][picture]) >= MIN_OVERLAP
            twins = np.where(near, second["scores"][picture, :, column], 0).max(1, initial=0)
            count += int((twins < scores[confident] - SCORE_SLACK).sum())
    return count
