"""Rewrites of a bundle's ONNX graph, from which each device derives its own precision."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from resight.inference.bundle import GRAPH, Bundle


def float_graph(bundle: Bundle) -> onnx.ModelProto:
    """The bundle's graph with its stored int8 weights expanded to float32, under their original names."""
    model = onnx.load_from_string(bundle.read_graph(GRAPH))
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if _expands_channels(node, stored):
            codes, scales = (numpy_helper.to_array(stored.pop(name)) for name in node.input)
            axis = helper.get_node_attr_value(node, "axis")
            weights = np.moveaxis(np.moveaxis(codes, axis, -1) * scales, -1, axis)
            stored[node.output[0]] = numpy_helper.from_array(weights, node.output[0])
            graph.node.remove(node)
    del graph.initializer[:]
    graph.initializer.extend(stored.values())
    return model


def _expands_channels(node: onnx.NodeProto, stored: dict[str, onnx.TensorProto]) -> bool:
    """An imported graph may be quantised in other ways, which are left to the device's library."""
    return (
        node.op_type == "DequantizeLinear"
        and len(node.input) == 2
        and all(name in stored for name in node.input)
        and stored[node.input[0]].data_type == onnx.TensorProto.INT8
        and len(stored[node.input[1]].dims) == 1
        and any(attribute.name == "axis" for attribute in node.attribute)
    )
