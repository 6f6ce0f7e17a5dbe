"""A trained COAT as a detector bundle. Its embeddings stay behind: search has an embedder of its own."""

from pathlib import Path

import numpy as np
import onnx

from resight.inference.bundle import GRAPH, Bundle, Manifest, Preprocessing
from resight.pictures import resize
from resight.samples import sample_frames
from trainer.export.tracing import trace, write_test_vectors
from trainer.models.coat.cascade import Coat

_CONFIDENT = 0.8  # starts a track; scores from about the paper's 0.5 may continue one
_OUTPUTS = ("scores", "boxes")


def export_coat(model: Coat, folder: Path, *, name: str, licence: str) -> None:
    size = model.architecture
    pictures = np.stack(
        [resize(frame, height=size.height, width=size.width) for frame in sample_frames()[::4]]
    )
    write_test_vectors(folder, model.cpu().eval(), pictures, _OUTPUTS)
    onnx.save(trace(model, pictures, _OUTPUTS, any_size=False, optimise=True), folder / GRAPH)
    manifest = Manifest(
        task="detector",
        name=name,
        licence=licence,
        preprocessing=Preprocessing(size.height, size.width),
        thresholds={"person": _CONFIDENT},
        classes={"person": ["person"]},
    )
    Bundle.seal(folder, manifest)
