"""A run's checkpoint as a bundle."""

import logging
from collections.abc import Sequence
from pathlib import Path

from resight.errors import InputError
from trainer.checkpoint import Checkpoint
from trainer.datasets import Dataset
from trainer.export.coat import export_coat
from trainer.export.embedder import calibration_of, export_embedder
from trainer.loading import load_model
from trainer.models.coat.cascade import Coat

log = logging.getLogger(__name__)


def export_run(run: Path, folder: Path, datasets: Sequence[Dataset], *, compact: bool = False) -> None:
    model, name = load_model(run), run.resolve().name
    checkpoint = Checkpoint.load(run)
    if checkpoint.recipe.train_on_development:
        log.warning("This run trained on its sets' development parts; calibrate and validate on another set.")
    licence = "subject to its training data's terms. " + "; ".join(terms for terms, _ in checkpoint.data)
    if not isinstance(model, Coat):
        calibration = calibration_of(model, [dataset.as_crops() for dataset in datasets])
        export_embedder(model, folder, name=name, licence=licence, calibration=calibration, compact=compact)
    elif compact:
        raise InputError("--compact is for embedders.")
    else:
        export_coat(model, folder, name=name, licence=licence)
