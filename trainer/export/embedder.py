"""A trained embedder as a bundle."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from resight.inference.bundle import GRAPH, Bundle, Manifest, Preprocessing
from resight.inference.fitting import stretched
from resight.likeness import Strangers
from resight.samples import sample_crops
from resight.vocabulary import Kind
from trainer.datasets.labelled import CropSet
from trainer.evaluation.embedding import embed_with
from trainer.evaluation.no_match import calibrate
from trainer.export.tracing import trace, write_test_vectors
from trainer.models.embedder import Embedder
from trainer.models.vehicle import fold_convolutions

Calibration = dict[Kind, tuple[Strangers, float]]  # with the match threshold


def export_embedder(
    model: Embedder,
    folder: Path,
    *,
    name: str,
    licence: str,
    calibration: Calibration,
    compact: bool = False,
) -> None:
    """Writes the bundle into `folder`. It serves the kinds that `calibration` names.

    `compact` stores weights as int8, in a quarter of the space.
    """
    size = model.architecture
    pictures = stretched(sample_crops(), size.height, size.width)
    write_test_vectors(folder, model, pictures, ["vectors"])
    fold_convolutions(model)
    # Unoptimised, the graph keeps each weight under its PyTorch name, so the model can be rebuilt.
    graph = trace(model, pictures, ["vectors"], any_size=False, optimise=False)
    if compact:
        layers = (torch.nn.Linear, torch.nn.Conv2d)
        _store_as_int8(
            graph.graph, {f"{n}.weight" for n, m in model.named_modules() if isinstance(m, layers)}
        )
    onnx.save(graph, folder / GRAPH)
    manifest = Manifest(
        task="embedder",
        name=name,
        licence=licence,
        preprocessing=Preprocessing(size.height, size.width),
        thresholds={kind: threshold for kind, (_, threshold) in calibration.items()},
        strangers={kind: strangers for kind, (strangers, _) in calibration.items()},
        architecture=msgspec.to_builtins(size),
    )
    Bundle.seal(folder, manifest)


def calibration_of(model: Embedder, datasets: Sequence[CropSet]) -> Calibration:
    """For each kind, that of the set whose development part asks for the strictest threshold."""
    embed, found = embed_with(model, torch.device("cpu")), dict[Kind, tuple[Strangers, float]]()
    for dataset in datasets:
        strangers, threshold = calibrate(embed, dataset.development.crops)
        if dataset.kind not in found or threshold > found[dataset.kind][1]:
            found[dataset.kind] = strangers, threshold
    return found


def _store_as_int8(graph: onnx.GraphProto, names: set[str]) -> None:
    """Replaces each named weight by symmetric int8 codes with a scale for each output channel."""
    for tensor in [tensor for tensor in graph.initializer if tensor.name in names]:
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        peaks = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
        scales = np.maximum(peaks / 127, np.finfo(np.float32).tiny)
        tensor.CopyFrom(numpy_helper.from_array(np.round(weights / scales).astype(np.int8), f"{name}.codes"))
        graph.initializer.append(numpy_helper.from_array(scales.ravel(), f"{name}.scales"))
        graph.node.insert(
            0, helper.make_node("DequantizeLinear", [tensor.name, f"{name}.scales"], [name], axis=0)
        )
