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
from trainer.models.transformer import TransformerEmbedder
from trainer.recipe import Architecture


def load_embedder(folder: Path) -> TransformerEmbedder:
    if (folder / CHECKPOINT).is_file():
        checkpoint = Checkpoint.load(folder)
        model = TransformerEmbedder(checkpoint.recipe.model, pretrained=False)
        model.load_state_dict(checkpoint.model)
        return model.eval()
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder} is neither a run (with {CHECKPOINT}) nor a bundle (with {MANIFEST}).")
    bundle = Bundle.open(folder)
    if not bundle.manifest.architecture:
        raise InputError(f"{bundle} does not say how to rebuild it: it is no embedder from this trainer.")
    model = TransformerEmbedder(msgspec.convert(bundle.manifest.architecture, Architecture), pretrained=False)
    stored = {tensor.name: tensor for tensor in float_graph(bundle).graph.initializer}
    for name, value in model.state_dict().items():
        if value.is_floating_point():
            value.copy_(torch.tensor(numpy_helper.to_array(stored[name])))
    return model.eval()
