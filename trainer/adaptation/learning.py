"""Clusters the tracks, trains on the clusters for an epoch, and starts over."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from rich.console import Console
from rich.progress import track as with_progress

from resight.errors import InputError
from resight.inference.embedding import Vectors, unit
from trainer import loop
from trainer.adaptation.clustering import cluster
from trainer.adaptation.tracks import Track
from trainer.batches import CropBatches
from trainer.checkpoint import Checkpoint
from trainer.datasets.labelled import CropSet, Retrieval
from trainer.evaluation.embedding import embed_crops, embed_with
from trainer.losses.cluster_contrast import ClusterContrastObjective
from trainer.models.embedder import Embedder
from trainer.recipe import Recipe
from trainer.step import Stepper

log = logging.getLogger(__name__)


def learn(
    model: Embedder, tracks: Sequence[Track], recipe: Recipe, run: Path, device: torch.device, *, origin: str
) -> None:
    """Changes the model in place. It goes on from the epoch saved in `run`, if that had the same inputs."""
    objective = ClusterContrastObjective(model, recipe)
    stepper = Stepper(objective, recipe.schedule, device)
    data = [("a gallery", zlib.crc32("".join(track.id for track in tracks).encode()))]
    state = loop.resumed(Checkpoint(recipe, data, 1, 0, {}, {}, origin), run, model, stepper)
    if state.step:
        log.info("Resuming after epoch %d.", state.step)
    for epoch in range(state.step, recipe.schedule.epochs):
        batches = _clustered(objective, tracks, recipe, device)
        log.info(
            "Epoch %d of %d: %d tracks in %d clusters.",
            *(epoch + 1, recipe.schedule.epochs, len(tracks), batches.identities),
        )
        objective.train()
        steps = range(batches.steps_per_epoch)
        for step in with_progress(steps, "Adapting", console=Console(stderr=True), transient=True):
            number = epoch * len(steps) + step
            torch.manual_seed(hash((recipe.seed, number)))
            stepper.take(batches[number], (number + 0.5) / len(steps))
        replace(state, step=epoch + 1, model=model.state_dict(), training=stepper.state()).save(run)
    model.eval()


def _clustered(
    objective: ClusterContrastObjective, tracks: Sequence[Track], recipe: Recipe, device: torch.device
) -> CropBatches:
    owners = np.repeat(np.arange(len(tracks)), [len(track.crops) for track in tracks])
    crops = [crop for track in tracks for crop in track.crops]
    vectors = _means(embed_crops(embed_with(objective.model, device), crops), owners)
    labels = cluster(vectors, tracks)
    if labels.max() + 1 < recipe.batches.identities:
        raise InputError(
            f"The tracks seem to show only {labels.max() + 1} different subjects, and adapting needs "
            f"{recipe.batches.identities}; index more footage."
        )
    cameras = np.zeros((labels.max() + 1, max(track.camera for track in tracks) + 1), np.float32)
    cameras[labels, [track.camera for track in tracks]] = 1
    objective.remember(*(torch.from_numpy(array).to(device) for array in (_means(vectors, labels), cameras)))
    # Batches number the identities in the order that they come.
    labelled = [
        crops[n]._replace(identity=str(labels[owners[n]])) for n in np.argsort(labels[owners], kind="stable")
    ]
    nothing = Retrieval([], [])
    return CropBatches([CropSet("The gallery", "person", "", labelled, nothing, nothing)], recipe)


def _means(vectors: Vectors, groups: np.ndarray) -> Vectors:
    sums = np.zeros((groups.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, groups, vectors)
    return unit(sums)
