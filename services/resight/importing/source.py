"""Reads someone's ONNX file into one self-contained float32 model."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, numpy_helper

from resight.errors import InputError

_OLDEST_OPSET = 7  # arithmetic broadcasts from here on
_MAX_BYTES = 2**31 - 2**20  # a protobuf holds 2 GiB, and a bundle adds a few steps


@dataclass(frozen=True)
class Source:
    model: ModelProto  # its tensors' names carry a prefix, so that none clashes with a bundle's
    pictures: ValueInfoProto
    mask: ValueInfoProto | None  # a Hugging Face DETR's `pixel_mask`
    channels_last: bool
    batch: int | None  # None where the file leaves it free
    height: int | None
    width: int | None
    metadata: dict[str, str]


def read_source(path: Path) -> Source:
    model = _load(path)
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    del model.graph.input[:]  # older exporters list the weights here too
    model.graph.input.extend(inputs)
    described = ", ".join(f"{value.name} ({shape_text(dimensions(value))})" for value in inputs)
    masks = [value.name == "pixel_mask" and len(dimensions(value)) == 3 for value in inputs]
    if masks.count(False) != 1 or len(shape := dimensions(inputs[masks.index(False)])) != 4:
        raise InputError(f"{path} must take one batch of pictures, but it takes {described or 'nothing'}.")
    channels_last = shape[1] != 3 and shape[3] == 3
    batch, channels, height, width = (shape[axis] for axis in ((0, 3, 1, 2) if channels_last else range(4)))
    if channels not in (3, None):
        raise InputError(f"{path} must take pictures with three colour channels, but it takes {described}.")
    if not model.graph.output or not all(value.type.HasField("tensor_type") for value in model.graph.output):
        raise InputError(f"{path} must return plain tensors; export it without its post-processing.")
    _widen(model.graph)
    onnx.compose.add_prefix(model, "model/", inplace=True)
    return Source(
        model,
        pictures=model.graph.input[masks.index(False)],
        mask=model.graph.input[masks.index(True)] if any(masks) else None,
        channels_last=channels_last,
        batch=batch,
        height=height,
        width=width,
        metadata={entry.key: entry.value for entry in model.metadata_props},
    )


def dimensions(value: ValueInfoProto) -> list[int | None]:
    return [dim.dim_value if dim.dim_value > 0 else None for dim in value.type.tensor_type.shape.dim]


def shape_text(shape: list[int | None] | tuple[int, ...]) -> str:
    return "×".join("?" if side is None else str(side) for side in shape)


def opset_of(model: ModelProto) -> int:
    return max((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=0)


def _load(path: Path) -> ModelProto:
    try:
        model = onnx.load(path, format="protobuf", load_external_data=False)
    except DecodeError:
        model = ModelProto()
    if not model.graph.node:
        raise InputError(f"{path} is not an ONNX model, or is cut short; export the model to ONNX.")
    if (opset := opset_of(model)) < _OLDEST_OPSET:
        raise InputError(f"{path} has opset {opset}; export it again with opset {_OLDEST_OPSET} or later.")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (onnx.checker.ValidationError, ValueError) as error:
        raise InputError(
            f"{path} keeps its weights in another file, which cannot be read: {error}"
        ) from error
    if sum(len(tensor.raw_data) for tensor in model.graph.initializer) > _MAX_BYTES:
        raise InputError(f"{path} has over 2 GiB of weights, which is more than a bundle holds.")
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def _widen(graph: GraphProto) -> None:
    """Turns float16 into float32, from which each device derives its own precision."""
    for each in _graphs(graph):
        del each.value_info[:]  # it would also pin the exporter's batch and size
        for value in (*each.input, *each.output):
            if value.type.tensor_type.elem_type == TensorProto.FLOAT16:
                value.type.tensor_type.elem_type = TensorProto.FLOAT
        attributes = [attribute for node in each.node for attribute in node.attribute]
        for tensor in (*each.initializer, *(attribute.t for attribute in attributes)):
            if tensor.data_type == TensorProto.FLOAT16:
                values = numpy_helper.to_array(tensor).astype(np.float32)
                tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
        for attribute in attributes:
            if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT16:
                attribute.i = TensorProto.FLOAT


def _graphs(graph: GraphProto) -> Iterator[GraphProto]:
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from _graphs(attribute.g)
