"""The training loop."""

import logging
import math
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import track
from timm.optim import param_groups_layer_decay
from torch.utils.data import DataLoader

from resight.errors import InputError, ResightError
from trainer import CHECKPOINT
from trainer.augmentation import augment
from trainer.batches import TrainingBatches
from trainer.checkpoint import Checkpoint
from trainer.datasets.labelled import CropSet
from trainer.devices import has_fast_bf16
from trainer.loading import load_embedder
from trainer.models.transformer import TransformerEmbedder
from trainer.objective import Objective
from trainer.recipe import Recipe, Schedule

log = logging.getLogger(__name__)

_MAX_GRADIENT_NORM = 5.0
_MAX_WORKERS = 8


def train(
    recipe: Recipe,
    datasets: Sequence[CropSet],
    run: Path,
    device: torch.device,
    *,
    start_from: Path | None = None,
    checkpoint_seconds: float = 60,
) -> TransformerEmbedder:
    """Trains in the folder `run`, going on from its checkpoint if it has one."""
    batches = TrainingBatches(datasets, recipe)
    data = {dataset.terms: len(dataset.train) for dataset in datasets}
    saved = Checkpoint.load(run) if (run / CHECKPOINT).exists() else None
    if saved and (saved.recipe != recipe or list(saved.data.items()) != list(data.items())):
        raise InputError(f"{run} holds a run with another recipe or other data; choose another --out.")

    torch.manual_seed(recipe.seed)
    model = _first_model(recipe, saved, start_from)
    objective = Objective(model, batches.identities, recipe.losses).to(device).train()
    optimiser = torch.optim.AdamW(_parameter_groups(objective, recipe.schedule), fused=True)
    if saved:
        objective.classifier.load_state_dict(saved.training["classifier"])
        optimiser.load_state_dict(saved.training["optimiser"])
        log.info("Resuming after step %d of %d.", saved.step, len(batches))

    steps = range(saved.step if saved else 0, len(batches))
    workers = min(_MAX_WORKERS, (os.cpu_count() or 1) // 4)
    loader = DataLoader(batches, None, sampler=steps, num_workers=workers, pin_memory=device.type == "cuda")
    progress = track(loader, "Training", total=len(steps), console=Console(stderr=True), transient=True)
    last_saved = time.monotonic()
    for step, (pictures, labels) in zip(steps, progress, strict=True):
        torch.manual_seed(hash((recipe.seed, step)))
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * _rate_share((step + 0.5) / len(batches), recipe.schedule.warmup)
        pictures = augment(pictures.to(device, non_blocking=True), recipe.augmentation)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device)):
            loss = objective(pictures, labels.to(device, non_blocking=True))
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(objective.parameters(), _MAX_GRADIENT_NORM)
        optimiser.step()

        if step == steps[-1] or time.monotonic() - last_saved >= checkpoint_seconds:
            if not loss.isfinite():
                raise ResightError(f"The loss is {loss.item()} at step {step + 1}; lower the learning rate.")
            training = {"classifier": objective.classifier.state_dict(), "optimiser": optimiser.state_dict()}
            Checkpoint(recipe, data, step + 1, model.state_dict(), training).save(run)
            log.info("Step %d of %d: loss %.3f.", step + 1, len(batches), loss.item())
            last_saved = time.monotonic()
    return model.eval()


def _first_model(recipe: Recipe, saved: Checkpoint | None, start_from: Path | None) -> TransformerEmbedder:
    weights = saved.model if saved else None
    if start_from and not saved:
        earlier = load_embedder(start_from)
        theirs, ours = ((a.backbone, a.height, a.width) for a in (earlier.architecture, recipe.model))
        if theirs != ours:
            raise InputError(f"{start_from} has the backbone and size {theirs}, but the recipe has {ours}.")
        weights = earlier.state_dict()
    model = TransformerEmbedder(recipe.model, pretrained=recipe.model.pretrained and weights is None)
    if weights is not None:
        model.load_state_dict(weights)
    return model


def _parameter_groups(objective: Objective, schedule: Schedule) -> list[dict[str, Any]]:
    groups: list[dict[str, Any]] = param_groups_layer_decay(
        objective.model.backbone,
        weight_decay=schedule.weight_decay,
        no_weight_decay_list=objective.model.backbone.no_weight_decay(),
        layer_decay=schedule.layer_decay,
    )
    for group in groups:
        group["peak"] = schedule.learning_rate * group.pop("lr_scale")
    head = [objective.model.neck.weight, objective.classifier.weight]
    return [
        *groups,
        {"params": head, "peak": schedule.head_learning_rate, "weight_decay": schedule.weight_decay},
    ]


def _rate_share(progress: float, warmup: float) -> float:
    """A straight rise, then half a cosine down to zero."""
    if progress < warmup:
        return progress / warmup
    return (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2
