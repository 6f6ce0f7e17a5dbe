"""Frees the batch of a graph that was exported with a fixed one, where that leaves its answers alone."""

import numpy as np
from onnx import ModelProto, numpy_helper

from resight.importing.reference import Reference, UnrunnableError
from resight.importing.source import dimensions
from resight.inference.bundle import Arrays
from resight.inference.constant_folding import drop_unused_constants
from resight.pictures import Picture


def with_free_batch(model: ModelProto, pictures: Picture, expected: Arrays) -> ModelProto | None:
    """None if the graph leans on its batch in more than its reshapes. `expected` are its answers."""
    freed = _rewritten(model)
    try:
        reference = Reference(freed)
        trials = [(count, reference.run_batch(pictures[:count])) for count in (1, len(pictures))]
    except UnrunnableError:
        return None
    same = all(
        actual[name].shape == values[:count].shape and np.allclose(actual[name], values[:count], 1e-3, 1e-3)
        for count, actual in trials
        for name, values in expected.items()
    )
    return freed if same else None


def _rewritten(model: ModelProto) -> ModelProto:
    batch = dimensions(model.graph.input[0])[0]
    freed = ModelProto()
    freed.CopyFrom(model)
    graph = freed.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    constants |= {
        node.output[0]: node.attribute[0].t
        for node in graph.node
        if node.op_type == "Constant" and node.attribute[0].name == "value"
    }
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[1] in constants:
            shape = numpy_helper.to_array(constants[node.input[1]]).copy()
            if shape[:1].tolist() == [batch]:
                shape[0] = 0  # "as in the input"
                del node.attribute[:]  # `allowzero` would take it literally
                node.input[1] = f"{node.output[0]}/shape"
                graph.initializer.append(numpy_helper.from_array(shape, node.input[1]))
    for value in (*graph.input, *graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = "batch"
    drop_unused_constants(graph)
    return freed
