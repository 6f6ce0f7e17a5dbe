"""A trainable model, from a run's checkpoint or from the weights stored in a bundle."""

from pathlib import Path

import msgspec
import torch
from onnx import numpy_helper

from resight.errors import InputError
from resight.inference.bundle import MANIFEST, Bundle
from resight.inference.graphs import float_graph
from trainer import CHECKPOINT
from trainer.checkpoint import Checkpoint
from trainer.models import Model, build_model
from trainer.recipe import Architecture


def load_model(folder: Path) -> Model:
    if (folder / CHECKPOINT).is_file():
        checkpoint = Checkpoint.load(folder)
        model = build_model(checkpoint.recipe.model, pretrained=False)
        model.load_state_dict(checkpoint.model)
        return model.eval()
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is neither a run (with {CHECKPOINT}) nor a bundle (with {MANIFEST}).")
    bundle = Bundle.open(folder)
    if not bundle.manifest.architecture:
        raise InputError(f"{bundle} cannot be rebuilt in PyTorch; give the run that it came from.")
    model = build_model(msgspec.convert(bundle.manifest.architecture, Architecture), pretrained=False)
    # A graph lacks what only training uses, and what export folded away. Those keep their first values.
    weights = model.state_dict()
    for tensor in float_graph(bundle).graph.initializer:
        if tensor.name in weights:
            weights[tensor.name].copy_(torch.tensor(numpy_helper.to_array(tensor)))
    return model.eval()
