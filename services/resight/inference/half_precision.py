"""Moves a float32 graph's bulk to float16. TensorRT has no switch for that: it obeys the graph's types.

Convolutions and matrix products run in float16, and so do the simple steps that follow them, which lets
TensorRT fuse the two. Any operator not named here stays in float32: normalisation, sums, powers, division.
So does the graph's end, from its last products on, since float16 would round a box by up to a pixel.
"""

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from resight.inference.constant_folding import drop_unused_constants, tensors_read

_PRODUCTS = {"Conv", "Gemm", "MatMul"}
_ACTIVATIONS = {"Gelu", "HardSwish", "LeakyRelu", "MaxPool", "Relu", "Sigmoid", "Softmax"}
_RESHAPING = {"Expand", "Flatten", "Reshape", "Resize", "Squeeze", "Transpose", "Unsqueeze"}
_SELECTING = {"Gather", "Slice", "Split"}
_COMBINING = _PRODUCTS | {"Add", "Concat", "Mul"}  # every input is data
_UNARY = _ACTIVATIONS | _RESHAPING | _SELECTING  # the first input is data; others are shapes, axes or indices
_LARGEST = float(np.finfo(np.float16).max)


def convert_to_half(graph: GraphProto) -> None:
    """Rewrites the graph in place. Its inputs and outputs keep their names and types."""
    if any(tensor.data_type == TensorProto.FLOAT16 for tensor in graph.initializer):
        return  # its author has chosen the precisions
    weights = {
        t.name: numpy_helper.to_array(t) for t in graph.initializer if t.data_type == TensorProto.FLOAT
    }
    too_large = {name for name, values in weights.items() if np.abs(values).max(initial=0) > _LARGEST}
    inner = _feeding_products(graph)
    computed: set[str] = set()  # tensors, by their original names, that a float16 node makes
    converted: set[str] = set()  # tensors that exist in both types
    nodes = []

    def narrow(name: str) -> str:
        if name not in computed and name not in converted:
            converted.add(name)
            if name in weights:
                graph.initializer.append(
                    numpy_helper.from_array(weights[name].astype(np.float16), _half(name))
                )
            else:
                nodes.append(helper.make_node("Cast", [name], [_half(name)], to=TensorProto.FLOAT16))
        return _half(name)

    def widen(name: str) -> None:
        if name in computed and name not in converted:
            converted.add(name)
            nodes.append(helper.make_node("Cast", [_half(name)], [name], to=TensorProto.FLOAT))

    for node in graph.node:
        data = node.input if node.op_type in _COMBINING else node.input[:1] if node.op_type in _UNARY else []
        wanted = node.op_type in _PRODUCTS or not computed.isdisjoint(data)
        if wanted and not inner.isdisjoint(node.output) and too_large.isdisjoint(data):
            node.input[: len(data)] = [name and narrow(name) for name in data]
            results = node.output[:] if node.op_type == "Split" else node.output[:1]
            computed.update(results)
            node.output[: len(results)] = [_half(name) for name in results]
        elif node.op_type == "Shape" and node.input[0] in computed:
            node.input[0] = _half(node.input[0])
        else:
            for name in tensors_read(node):
                widen(name)
        nodes.append(node)
    for output in graph.output:
        widen(output.name)
    del graph.node[:]
    graph.node.extend(nodes)
    drop_unused_constants(graph)


def _half(name: str) -> str:
    return f"{name}.float16"


def _feeding_products(graph: GraphProto) -> set[str]:
    """The tensors that some convolution or matrix product depends on."""
    names: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in _PRODUCTS or not names.isdisjoint(node.output):
            names.update(tensors_read(node))
    return names
