"""A trained COAT as a detector bundle. Its embeddings stay behind: search has an embedder of its own."""

from pathlib import Path

import onnx

from resight.inference.bundle import DETECTOR_OUTPUTS, GRAPH, Bundle, Manifest, Preprocessing
from resight.inference.fitting import stretched
from resight.samples.mosaics import sample_mosaics
from trainer.export.tracing import trace, write_test_vectors
from trainer.models.coat.cascade import Coat

_CONFIDENT = 0.8  # starts a track; scores from about the paper's 0.5 may continue one


def export_coat(model: Coat, folder: Path, *, name: str, licence: str) -> None:
    size = model.architecture
    # Crowds, since it may find nobody as large as in the plain samples, and then nothing would be checked.
    pictures = stretched((each.picture for each in sample_mosaics("person")[-4:]), size.height, size.width)
    write_test_vectors(folder, model.cpu().eval(), pictures, DETECTOR_OUTPUTS)
    onnx.save(trace(model, pictures, DETECTOR_OUTPUTS, any_size=False, optimise=True), folder / GRAPH)
    manifest = Manifest(
        task="detector",
        name=name,
        licence=licence,
        preprocessing=Preprocessing(size.height, size.width),
        thresholds={"person": _CONFIDENT},
        classes={"person": ["person"]},
    )
    Bundle.seal(folder, manifest)
