"""Compares a light detector with its teacher on held-out frames, and calibrates its scores there."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import logit

from resight.boxes import Flags, Floats, overlaps
from resight.inference.bundle import DETECTOR_OUTPUTS, Arrays, Bundle, Manifest
from resight.inference.detection import DetectionModel, Detections
from resight.inference.engine import Engine
from resight.pictures import Picture
from resight.vocabulary import Kind
from trainer.distillation.labelling import Labelled, novelty
from trainer.export.tracing import outputs_of
from trainer.models.light import LightDetector

_STRETCHES, _HELD_OUT_EVERY = 30, 6
_SAME = 0.5  # overlap
_LENIENT = 0.02  # a threshold that lets wrong boxes through, or nothing would hold low scores down
_GAINS = (1, 4)  # a steeper curve would leave few scores between doubt and certainty


class Agreement(NamedTuple):
    boxes: int  # the teacher's confident ones
    recall: float  # of those; what stays in one place counts once
    precision: float
    overlap: float  # the mean, of the pairs

    @property
    def least(self) -> float:
        return min(self.recall, self.precision)

    def __str__(self) -> str:
        return (
            f"recall {self.recall:.1%}, precision {self.precision:.1%} and mean overlap {self.overlap:.2f}, "
            f"against the teacher's {self.boxes} boxes in held-out frames"
        )


class _Pairing(NamedTuple):
    """The light detector's boxes, but for those that the teacher is unsure of."""

    scores: Floats
    overlaps: Floats  # with the teacher's box; zero if there is none
    novelties: Floats  # of that box


class _TorchSession:
    max_batch = 1

    def __init__(self, model: LightDetector) -> None:
        self._model = model

    def run(self, pictures: Picture) -> Arrays:
        return outputs_of(self._model, pictures, DETECTOR_OUTPUTS)


def divide(frames: Sequence[Labelled]) -> tuple[list[Labelled], list[Labelled]]:
    """For training, and held out. Whole stretches are held out, since neighbouring frames are alike."""
    training: list[Labelled] = []
    held_out: list[Labelled] = []
    for place, frame in enumerate(frames):
        stretch = place * _STRETCHES // len(frames)
        (held_out if stretch % _HELD_OUT_EVERY == _HELD_OUT_EVERY // 2 else training).append(frame)
    return training, held_out


def subjects(frames: Sequence[Labelled], kind: Kind) -> float:
    """How many the teacher is sure of. What stays in one place counts once."""
    pairs = zip(frames, novelty(frames), strict=True)
    return float(sum(own[_sure(frame.found, kind)].sum() for frame, own in pairs))


def in_pytorch(model: LightDetector, manifest: Manifest) -> DetectionModel:
    """The model behind the same selection of boxes as an engine."""
    return DetectionModel(Engine(Bundle(Path(), manifest), "fp32", _TorchSession(model)))


def agreements(detector: DetectionModel, frames: Sequence[Labelled]) -> dict[Kind, Agreement]:
    """For each kind that the teacher finds in these frames."""
    found = [detector.detect([frame.picture])[0] for frame in frames]
    kinds = detector.engine.bundle.manifest.thresholds
    return {kind: _agreement(found, frames, kind) for kind in kinds if subjects(frames, kind)}


def calibrate(model: LightDetector, manifest: Manifest, frames: Sequence[Labelled]) -> None:
    """Changes the model so that a score is the chance that the teacher has that box."""
    lenient = in_pytorch(model, replace(manifest, thresholds=dict.fromkeys(model.kinds, _LENIENT)))
    found = [lenient.detect([frame.picture])[0] for frame in frames]
    for kind in model.kinds:
        if (pairing := _pair(found, frames, kind)).overlaps.any():
            model.rescale(kind, *_platt_line(pairing))


def _agreement(found: Sequence[Detections], frames: Sequence[Labelled], kind: Kind) -> Agreement:
    """Of the boxes that could start a track."""
    pairing = _pair([each[each.confident] for each in found], frames, kind)
    paired = pairing.overlaps > 0
    return Agreement(
        boxes=sum(int(_sure(frame.found, kind).sum()) for frame in frames),
        recall=float(pairing.novelties.sum() / subjects(frames, kind)),
        precision=float(paired.sum() / max(1, len(paired))),
        overlap=float(pairing.overlaps.sum() / max(1, int(paired.sum()))),
    )


def _platt_line(pairing: _Pairing) -> tuple[float, float]:
    """The gain and shift of logits that best predict which boxes are paired (Platt, 1999)."""
    paired, logits = pairing.overlaps > 0, logit(pairing.scores.astype(float).clip(max=1 - 1e-6))
    wanted = np.where(paired, 1 - 1 / (paired.sum() + 2), 1 / ((~paired).sum() + 2))

    def surprise(line: Floats) -> float:
        mapped = line[0] * logits + line[1]
        return float((np.logaddexp(0, mapped) - wanted * mapped).sum())

    gain, shift = minimize(surprise, np.array([1.0, 0.0]), bounds=[_GAINS, (None, None)]).x
    return float(gain), float(shift)


def _sure(found: Detections, kind: Kind) -> Flags:
    return np.asarray(found.confident & (found.kinds == kind))


def _pair(found: Sequence[Detections], frames: Sequence[Labelled], kind: Kind) -> _Pairing:
    """The best box chooses first, and a box of the teacher's is taken once."""
    rows = []
    for own, frame, novelties in zip(found, frames, novelty(frames), strict=True):
        own, free = own[own.kinds == kind], frame.found.kinds == kind
        for score, row in zip(own.scores, overlaps(own.boxes, frame.found.boxes), strict=True):
            if (row * free).max(initial=0) < _SAME:
                rows.append((score, 0, 0))
                continue
            twin = (row * free).argmax()
            free[twin] = False
            if frame.found.confident[twin]:
                rows.append((score, row[twin], novelties[twin]))
    return _Pairing(*np.array(rows, float).reshape(-1, 3).T)
