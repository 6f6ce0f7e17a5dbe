"""Computes ahead of time the steps of a graph that do not depend on the pictures.

TensorRT wants some inputs, such as a mean's axes, as plain constants; an unoptimised export computes them.
"""

from collections.abc import Iterator

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, numpy_helper
from onnx.reference import ReferenceEvaluator

# What exporters apply to axes and weights. None of these can make a tensor much larger than its inputs.
_FOLDED = {"Cast", "Concat", "Constant", "Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}


def fold_constants(model: ModelProto) -> None:
    """Replaces those steps by initialisers, in place."""
    graph = model.graph
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type in _FOLDED and all(name in constants for name in node.input):
            inputs = {name: numpy_helper.to_array(constants[name]) for name in node.input}
            (result,) = ReferenceEvaluator(node, opsets=opsets).run(None, inputs)
            graph.initializer.append(numpy_helper.from_array(np.asarray(result), node.output[0]))
            constants[node.output[0]] = graph.initializer[-1]
            graph.node.remove(node)
    drop_unused_constants(graph)


def drop_unused_constants(graph: GraphProto) -> None:
    used = {name for node in graph.node for name in tensors_read(node)} | {out.name for out in graph.output}
    unused = {tensor.name for tensor in graph.initializer} - used
    # Older exporters list the weights among the inputs too.
    for items in (graph.initializer, graph.input):
        for place in reversed(range(len(items))):
            if items[place].name in unused:
                del items[place]


def tensors_read(node: NodeProto) -> Iterator[str]:
    """A node's inputs, and those that its branches or loop body take from the enclosing graph."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for nested in attribute.g.node:
            yield from tensors_read(nested)
