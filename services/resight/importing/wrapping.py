"""Puts a bundle's input and outputs around someone's graph.

The added steps mean the same in every opset, so the graph stays in its own and is never converted.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from resight.importing.options import Encoding, Scale
from resight.importing.source import Source, dimensions, opset_of
from resight.inference.bundle import Preprocessing
from resight.inference.constant_folding import drop_unused_constants

_MEAN_AND_SPREAD: dict[Scale, tuple[list[float], list[float]]] = {  # of RGB, out of 1
    "0-1": ([0, 0, 0], [1, 1, 1]),
    "imagenet": ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
}
_RANKS = {"vectors": 2, "scores": 3, "boxes": 3}


class Steps:
    """Nodes to add to a graph. Each method returns the name of the tensor that it makes."""

    def __init__(self, model: ModelProto, prefix: str) -> None:
        self.nodes: list[NodeProto] = []
        self._model = model
        self._prefix = prefix

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}/{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, values: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"{self._prefix}/constant_{len(self._model.graph.initializer)}"
        self._model.graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def pick(self, tensor: str, places: ArrayLike, *, axis: int) -> str:
        return self.add("Gather", tensor, self.constant(places, np.int64), axis=axis)

    def largest(self, tensor: str, *, axis: int) -> str:
        if opset_of(self._model) < 18:
            return self.add("ReduceMax", tensor, axes=[axis])
        return self.add("ReduceMax", tensor, self.constant([axis], np.int64))


Head = Callable[[Steps], dict[str, str]]  # adds steps, and says which tensor each output is


def wrap(source: Source, encoding: Encoding, preprocessing: Preprocessing, head: Head | None) -> ModelProto:
    """Without a head, the model keeps its own outputs."""
    model = ModelProto()
    model.CopyFrom(source.model)
    model.ir_version = max(model.ir_version, 4)  # before it, every constant had to be an input too
    graph = model.graph
    before, after = Steps(model, "encode"), Steps(model, "decode")
    _encode(before, source, encoding)
    batch = source.batch or "batch"
    size = ("height", "width") if preprocessing.keep_aspect else (preprocessing.height, preprocessing.width)
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("pictures", TensorProto.UINT8, [batch, *size, 3]))
    if head:
        del graph.output[:]
        for name, tensor in head(after).items():
            after.nodes.append(helper.make_node("Identity", [tensor], [name]))
            shape = [batch, *[None] * (_RANKS[name] - 1)]
            graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    del graph.node[:]
    graph.node.extend([*before.nodes, *source.model.graph.node, *after.nodes])
    drop_unused_constants(graph)
    return model


def _encode(steps: Steps, source: Source, encoding: Encoding) -> None:
    pixels = steps.add("Cast", "pictures", to=TensorProto.FLOAT)
    pixels = steps.add("Transpose", pixels, perm=[0, 3, 1, 2])  # whole planes are quicker to swap and scale
    if encoding.scale != "0-255":
        mean, spread = np.array(_MEAN_AND_SPREAD[encoding.scale]).reshape(2, 1, 3, 1, 1)
        pixels = steps.add("Mul", pixels, steps.constant(1 / (255 * spread)))
        if mean.any():
            pixels = steps.add("Sub", pixels, steps.constant(mean / spread))
    if encoding.channels == "bgr":
        pixels = steps.pick(pixels, [2, 1, 0], axis=1)
    if source.channels_last:
        pixels = steps.add("Transpose", pixels, perm=[0, 2, 3, 1])
    feeds = [(pixels, source.pictures)]
    if source.mask:
        fixed = np.array([0, *(side or 0 for side in dimensions(source.mask)[1:])])
        shape = steps.pick(steps.add("Shape", "pictures"), [0, 1, 2], axis=0)
        shape = steps.add("Mul", shape, steps.constant(fixed == 0, np.int64))
        shape = steps.add("Add", shape, steps.constant(fixed, np.int64))
        feeds.append((steps.add("Expand", steps.constant(1), shape), source.mask))
    for tensor, value in feeds:
        wanted = value.type.tensor_type.elem_type
        steps.nodes.append(helper.make_node("Cast", [tensor], [value.name], to=wanted))
