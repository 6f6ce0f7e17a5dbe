"""How each family of models takes its pictures, and how its outputs become a bundle's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from resight.errors import InputError
from resight.importing.classes import COCO_80, COCO_91, Classes, recorded_classes
from resight.importing.options import Encoding, Layout
from resight.importing.source import shape_text
from resight.importing.wrapping import Head, Steps
from resight.inference.bundle import Arrays, Preprocessing
from resight.vocabulary import Kind

_SIGMOID_THRESHOLDS: dict[Kind, float] = {"person": 0.5, "vehicle": 0.5}
SOFTMAX_THRESHOLDS: dict[Kind, float] = {"person": 0.9, "vehicle": 0.75}
DETR_BUDGET = Preprocessing(576, 768, keep_aspect=True)
_YOLOX_STRIDES = ((8, 16, 32), (8, 16, 32, 64))
_MOST_FINAL_BOXES = 1000  # an end-to-end model returns its best 300; the others, thousands of candidates


@dataclass(frozen=True)
class Probe:
    """What a model made of one batch of sample pictures, and what else is known of it."""

    outputs: Arrays
    height: int
    width: int
    any_size: bool  # neither the file nor the user fixes it
    classes: list[str] | None
    metadata: dict[str, str]

    def mismatch(self, layout: Layout, expected: str) -> InputError:
        shapes = ", ".join(shape_text(values.shape) for values in self.outputs.values())
        return InputError(
            f"The {layout} layout returns {expected}, but this model returns {shapes}; check --layout."
        )


@dataclass(frozen=True)
class Reading:
    """A layout's account of one model."""

    variant: str
    encoding: Encoding
    preprocessing: Preprocessing
    head: Head
    classes: Classes | None = None  # a detector's
    thresholds: dict[Kind, float] | None = None


def _torchreid(probe: Probe) -> Reading:
    name, values = next(iter(probe.outputs.items()))
    if len(probe.outputs) > 1 or values.ndim < 2 or sum(side > 1 for side in values.shape[1:]) != 1:
        raise probe.mismatch("torchreid", "one vector for each picture, B×D")
    return Reading(
        f"an embedder of {values[0].size} dimensions",
        Encoding("rgb", "imagenet"),
        Preprocessing(probe.height, probe.width),
        lambda steps: {"vectors": steps.add("Flatten", name)},
    )


def _yolox(probe: Probe) -> Reading:
    name, values = next(iter(probe.outputs.items()))
    grids = (_grid(probe, strides) for strides in _YOLOX_STRIDES)
    grid = next((each for each in grids if values.ndim == 3 and len(each) == values.shape[1]), None)
    if grid is None:
        raise probe.mismatch("yolox", f"B×{len(_grid(probe, _YOLOX_STRIDES[0]))}×(5 + classes) at this size")
    classes = _counted(probe.classes or COCO_80, values.shape[2] - 5)
    # Offsets within a cell stay small, while decoded centres cross the whole picture.
    decoded = np.median(values[..., 0]) > probe.width / 4

    def head(steps: Steps) -> dict[str, str]:
        if decoded:
            boxes = steps.pick(name, range(4), axis=2)
        else:
            centres = steps.add("Add", steps.pick(name, [0, 1], axis=2), steps.constant(grid[:, :2]))
            sizes = steps.add("Exp", steps.pick(name, [2, 3], axis=2))
            boxes = steps.add("Mul", steps.add("Concat", centres, sizes, axis=2), steps.constant(grid[:, 2:]))
        return {
            "scores": _with_objectness(steps, name, classes),
            "boxes": _corners(steps, boxes, probe.width, probe.height),
        }

    return Reading(
        f"a YOLOX with {'decoded boxes' if decoded else 'a raw grid'}",
        Encoding("bgr", "0-255"),
        Preprocessing(probe.height, probe.width, letterbox="corner"),
        head,
        classes,
        _SIGMOID_THRESHOLDS,
    )


def _yolo(probe: Probe) -> Reading:
    name, values = next(iter(probe.outputs.items()))
    task = probe.metadata.get("task", "detect")
    if task not in ("detect", "segment", "pose"):
        raise InputError(f"This model's task is {task}; import one that finds upright boxes.")
    if values.ndim != 3 or min(values.shape[1:]) < 5:
        raise probe.mismatch("yolo", "B×(4 + classes)×N, B×N×(5 + classes) or B×N×6")
    names = probe.classes or recorded_classes(probe.metadata) or COCO_80
    rows, columns = values.shape[1:]
    # Mask coefficients or keypoints may follow the columns that matter.
    more = task != "detect" or any(each.ndim == 4 for each in probe.outputs.values())
    final = (
        rows <= _MOST_FINAL_BOXES
        and (columns > 6 if more else columns == 6)
        and not (values[..., 5] % 1).any()
    )
    transposed = not final and rows < columns
    objectness = not final and not transposed and columns != 4 + len(names)
    if final:
        classes = _counted(names, max(len(names), int(values[..., 5].max()) + 1))
    else:
        count = min(rows, columns) - 4 - objectness
        classes = _counted(names, min(count, len(names)) if more else count)

    def head(steps: Steps) -> dict[str, str]:
        table = steps.add("Transpose", name, perm=[0, 2, 1]) if transposed else name
        boxes = steps.pick(table, range(4), axis=2)
        if final:
            extent = steps.constant([probe.width, probe.height] * 2)
            return {"scores": _by_label(steps, table, classes), "boxes": steps.add("Div", boxes, extent)}
        return {
            "scores": _with_objectness(steps, table, classes)
            if objectness
            else _best(steps, table, classes, 4),
            "boxes": _corners(steps, boxes, probe.width, probe.height),
        }

    return Reading(
        "an end-to-end YOLO" if final else f"a YOLO {'with' if objectness else 'without'} objectness",
        Encoding("rgb", "0-1"),
        Preprocessing(probe.height, probe.width, letterbox="centre"),
        head,
        classes,
        _SIGMOID_THRESHOLDS,
    )


def _detr(probe: Probe) -> Reading:
    tables = {name: values for name, values in probe.outputs.items() if values.ndim == 3}
    # With four columns of logits, only the values tell them from boxes.
    boxes = next((n for n, v in tables.items() if v.shape[2] == 4 and v.min() >= 0 and v.max() <= 1), None)
    logits = next(
        (n for n, v in tables.items() if boxes and n != boxes and v.shape[1] == tables[boxes].shape[1]), None
    )
    if boxes is None or logits is None:
        raise probe.mismatch("detr", "logits, B×N×classes, and boxes as fractions of the picture, B×N×4")
    columns = tables[logits].shape[2]
    names = probe.classes or (COCO_91 if columns in (91, 92) else COCO_80)
    softmax = columns == len(names) + 1  # the last is "no object"
    classes = _counted(names, columns - softmax)
    real_time = not softmax and columns != len(COCO_91)  # RT-DETR and its heirs

    def head(steps: Steps) -> dict[str, str]:
        if softmax:  # a van is a vehicle even when torn between car and truck
            membership = [[place in own for own in classes.places.values()] for place in range(columns)]
            scores = steps.add("MatMul", steps.add("Softmax", logits, axis=2), steps.constant(membership))
        else:
            scores = steps.add("Sigmoid", _best(steps, logits, classes, 0))
        return {"scores": scores, "boxes": _corners(steps, boxes, 1, 1)}

    return Reading(
        f"a DETR with {'softmax' if softmax else 'sigmoid'} scores",
        Encoding("rgb", "0-1" if real_time else "imagenet"),
        DETR_BUDGET if probe.any_size and not real_time else Preprocessing(probe.height, probe.width),
        head,
        classes,
        SOFTMAX_THRESHOLDS if softmax else _SIGMOID_THRESHOLDS,
    )


LAYOUTS: dict[Layout, Callable[[Probe], Reading]] = {
    "yolox": _yolox,
    "yolo": _yolo,
    "detr": _detr,
    "torchreid": _torchreid,
}


def other_readings(probe: Probe, chosen: Layout) -> dict[Layout, Reading]:
    """The layouts besides this one that the model's outputs would fit."""
    readings = {}
    for layout, read in LAYOUTS.items():
        if layout != chosen:
            with suppress(InputError):
                readings[layout] = read(probe)
    return readings


def _counted(names: list[str], count: int) -> Classes:
    if len(names) != count:
        whose = "COCO has" if names in (COCO_80, COCO_91) else "its list names"
        raise InputError(
            f"In this layout the model has {count} classes, but {whose} {len(names)}; name them all, in "
            "order, with --classes, or check --layout."
        )
    return Classes.among(names)


def _grid(probe: Probe, strides: tuple[int, ...]) -> NDArray[np.int_]:
    """The column, row and stride of each cell: N×3."""
    return np.array(
        [
            (column, row, stride)
            for stride in strides
            for row in range(probe.height // stride)
            for column in range(probe.width // stride)
        ]
    )


def _corners(steps: Steps, boxes: str, width: int, height: int) -> str:
    """As sums, since a matrix product would pull the boxes into the engine's reduced precision."""
    extent = np.array([width, height] * 2)
    centres = steps.add("Mul", steps.pick(boxes, [0, 1, 0, 1], axis=2), steps.constant(1 / extent))
    reach = steps.constant([-0.5, -0.5, 0.5, 0.5] / extent)
    return steps.add("Add", centres, steps.add("Mul", steps.pick(boxes, [2, 3, 2, 3], axis=2), reach))


def _best(steps: Steps, table: str, classes: Classes, first_column: int) -> str:
    """Each kind's best class. Independent scores do not add up as a softmax's do."""
    picked = [steps.pick(table, np.add(own, first_column), axis=2) for own in classes.places.values()]
    return steps.add("Concat", *(steps.largest(each, axis=2) for each in picked), axis=2)


def _with_objectness(steps: Steps, table: str, classes: Classes) -> str:
    return steps.add("Mul", _best(steps, table, classes, 5), steps.pick(table, [4], axis=2))


def _by_label(steps: Steps, table: str, classes: Classes) -> str:
    """From rows of left, top, right, bottom, score and class."""
    labels = steps.add("Cast", steps.pick(table, [5], axis=2), to=TensorProto.INT32)
    matches = [steps.add("Equal", labels, steps.constant(own, np.int32)) for own in classes.places.values()]
    flags = [steps.largest(steps.add("Cast", each, to=TensorProto.FLOAT), axis=2) for each in matches]
    return steps.add("Mul", steps.add("Concat", *flags, axis=2), steps.pick(table, [4], axis=2))
