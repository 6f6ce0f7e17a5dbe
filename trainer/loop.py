"""The training loop, which every recipe shares."""

import logging
import os
import time
import zlib
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import Path

import filelock
import torch
from rich.console import Console
from rich.progress import track
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

from resight.errors import InputError, ResightError
from trainer import CHECKPOINT, processes
from trainer.batches import Batches, CropBatches, SceneBatches
from trainer.checkpoint import Checkpoint
from trainer.datasets import Dataset
from trainer.loading import load_model
from trainer.losses.identity import IdentityObjective
from trainer.losses.person_search import PersonSearchObjective
from trainer.models import Model, build_model
from trainer.models.coat.cascade import Coat
from trainer.models.transformer import TransformerEmbedder
from trainer.recipe import Recipe
from trainer.step import Stepper

log = logging.getLogger(__name__)

_MAX_WORKERS = 8
_CHECKPOINT_SECONDS = 60
_LOG_EVERY = 10  # steps


def train(
    recipe: Recipe,
    datasets: Sequence[Dataset],
    run: Path,
    device: torch.device,
    *,
    start_from: Path | None = None,
    checkpoint_seconds: float = _CHECKPOINT_SECONDS,
) -> Model:
    """Trains in the folder `run`, going on from its checkpoint if it has one."""
    leads = processes.rank() == 0  # only this process touches the folder
    if recipe.train_on_development:
        datasets = [dataset.merged() for dataset in datasets]
    data = [(dataset.terms, _checksum(dataset)) for dataset in datasets]
    origin = str(start_from.resolve()) if start_from else ""
    fresh = Checkpoint(recipe, data, processes.count(), 0, {}, {}, origin)
    with ExitStack() as stack:
        if leads:
            stack.enter_context(claim(run))
        saved = processes.from_all(Checkpoint.load(run) if leads and (run / CHECKPOINT).exists() else None)[0]
        if saved:
            _require_same_run(run, saved, fresh)
        torch.manual_seed(recipe.seed)
        model = _first_model(recipe, saved, start_from)
        trained = bool(start_from) and not saved
        batches, stepper = prepare(
            model, recipe, datasets, device, readers=max(1, _workers()), trained=trained
        )
        if saved:
            stepper.restore(saved.training)
        state = replace(fresh, step=saved.step if saved else 0)
        take_steps(model, batches, stepper, state, run, device, checkpoint_seconds=checkpoint_seconds)
    return model.eval()


def resumed(fresh: Checkpoint, run: Path, model: torch.nn.Module, stepper: Stepper) -> Checkpoint:
    """Restores what `run` holds, if that had the same inputs. Otherwise training starts afresh."""
    if not (run / CHECKPOINT).exists():
        return fresh
    saved = Checkpoint.load(run)
    if replace(saved, step=0, model={}, training={}) != fresh:
        return fresh
    model.load_state_dict(saved.model)
    stepper.restore(saved.training)
    return replace(fresh, step=saved.step)


def take_steps(
    model: torch.nn.Module,
    batches: Batches,
    stepper: Stepper,
    state: Checkpoint,
    run: Path,
    device: torch.device,
    *,
    checkpoint_seconds: float = _CHECKPOINT_SECONDS,
) -> None:
    """Trains from `state`'s step to the last, and saves it in `run` with the weights as they change."""
    leads = processes.rank() == 0
    if state.step:
        log.info("Resuming after step %d of %d.", state.step, len(batches))
    with ExitStack() as stack:
        steps = range(state.step, len(batches))
        board = stack.enter_context(SummaryWriter(str(run), purge_step=steps.start + 1)) if leads else None
        loader = DataLoader(
            batches, None, sampler=steps, num_workers=_workers(), pin_memory=device.type == "cuda"
        )
        bar = track(
            loader, "Training", len(steps), console=Console(stderr=True), transient=True, disable=not leads
        )
        last_saved = time.monotonic()
        for step, batch in enumerate(bar, steps.start + 1):
            torch.manual_seed(hash((state.recipe.seed, step, processes.rank())))
            losses = stepper.take(batch, (step - 0.5) / batches.steps_per_epoch)
            due = step == len(batches) or time.monotonic() - last_saved >= checkpoint_seconds
            if board and (due or step % _LOG_EVERY == 0):
                total = _record(board, step, losses, stepper.rate)
                if due:
                    replace(state, step=step, model=model.state_dict(), training=stepper.state()).save(run)
                    log.info("Step %d of %d: loss %.3f.", step, len(batches), total)
                    last_saved = time.monotonic()


def prepare(
    model: Model,
    recipe: Recipe,
    datasets: Sequence[Dataset],
    device: torch.device,
    *,
    readers: int = 1,
    trained: bool = False,
) -> tuple[Batches, Stepper]:
    if isinstance(model, Coat):
        scenes = SceneBatches([dataset.as_scenes() for dataset in datasets], recipe)
        return scenes, Stepper(
            PersonSearchObjective(model, scenes.identities, recipe), recipe.schedule, device
        )
    crops = CropBatches([dataset.as_crops() for dataset in datasets], recipe, readers)
    objective = IdentityObjective(model, crops.identities, recipe).to(device)
    if trained:
        objective.imprint(crops.portraits())
    return crops, Stepper(objective, recipe.schedule, device)


def _workers() -> int:
    return min(_MAX_WORKERS, (os.process_cpu_count() or 1) // 4 // processes.count())


def _checksum(dataset: Dataset) -> int:
    """Of names and labels, so that a set may move between the two halves of a run."""
    return zlib.crc32(ascii([(item.path.name, *item[1:]) for item in dataset.train]).encode())


def _require_same_run(run: Path, saved: Checkpoint, wanted: Checkpoint) -> None:
    for differs, what in (
        (saved.recipe != wanted.recipe, "another recipe"),
        (saved.data != wanted.data, "other data"),
        (saved.processes != wanted.processes, "another number of processes"),
        (saved.started_from != wanted.started_from, "another --start-from"),
    ):
        if differs:
            raise InputError(f"{run} holds a run with {what}; choose another --out.")


def unfinished(out: Path) -> Path:
    """Where work towards the bundle `out` is kept. It derives from a site's pictures, so it is private."""
    run = out.with_name(f"{out.name}.unfinished")
    run.mkdir(0o700, parents=True, exist_ok=True)
    return run


def claim(run: Path) -> AbstractContextManager[object]:
    try:
        return filelock.FileLock(run / ".lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another command is training in {run}; choose another --out.") from None


def _record(board: SummaryWriter, step: int, losses: dict[str, torch.Tensor], rate: float) -> float:
    total = torch.stack([*losses.values()]).sum()
    if not total.isfinite():
        raise ResightError(f"The loss is {total.item()} at step {step}; lower the learning rate.")
    for name, loss in {"total": total, **losses}.items():
        board.add_scalar(f"loss/{name}", loss.item(), step)
    board.add_scalar("learning_rate", rate, step)
    return total.item()


def _first_model(recipe: Recipe, saved: Checkpoint | None, start_from: Path | None) -> Model:
    earlier = load_model(start_from) if start_from and not saved else None
    if isinstance(earlier, TransformerEmbedder):
        earlier.resize(recipe.model.height, recipe.model.width)
    weights = saved.model if saved else earlier.state_dict() if earlier else None
    model = build_model(recipe.model, pretrained=weights is None)
    if weights is not None:
        shapes = (
            {name: value.shape for name, value in each.items()} for each in (weights, model.state_dict())
        )
        if next(shapes) != next(shapes):
            raise InputError(
                f"{start_from} is not of the recipe's family, backbone and size. Use the recipe that made "
                "it; the shipped embedder's is dinov2-robust."
            )
        model.load_state_dict(weights)
    return model
