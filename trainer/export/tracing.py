"""What exporting a detector and an embedder share."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch

from resight.inference.bundle import TEST_VECTORS, Arrays
from resight.pictures import Picture

_OPSET = 20


def trace(
    model: torch.nn.Module, pictures: Picture, outputs: Sequence[str], *, any_size: bool, optimise: bool
) -> onnx.ModelProto:
    """The model as a graph for any batch size, and for any picture size if `any_size`."""
    axes = dict.fromkeys((0, 1, 2) if any_size else (0,), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            model,
            (torch.from_numpy(pictures[[0, -1]]),),  # a batch of one would be taken for a constant
            input_names=["pictures"],
            output_names=outputs,
            dynamic_shapes=(axes,),
            opset_version=_OPSET,
            optimize=optimise,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    # The exporter notes each node's source lines, with the paths of the machine that ran it.
    for item in (graph.graph, *graph.graph.node, *graph.graph.value_info, *graph.graph.initializer):
        item.ClearField("metadata_props")
    return graph


@torch.inference_mode()
def outputs_of(model: torch.nn.Module, pictures: Picture, outputs: Sequence[str]) -> Arrays:
    """One picture at a time, to spare memory."""
    results = [model(torch.from_numpy(picture[None])) for picture in pictures]
    columns = zip(*(result if isinstance(result, tuple) else (result,) for result in results), strict=True)
    return {name: torch.cat(column).numpy() for name, column in zip(outputs, columns, strict=True)}


def write_test_vectors(
    folder: Path, model: torch.nn.Module, pictures: Picture, outputs: Sequence[str]
) -> None:
    arrays = outputs_of(model, pictures, outputs)
    np.savez_compressed(folder / TEST_VECTORS, allow_pickle=False, pictures=pictures, **arrays)
