"""A run's folder holds one checkpoint: its recipe, its weights and what it needs to go on."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import torch

from resight.atomic import atomically
from resight.errors import InputError
from trainer import CHECKPOINT
from trainer.recipe import Recipe

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    data: list[tuple[str, int]]  # each training set's terms and a checksum of its labels
    processes: int
    step: int
    model: dict[str, torch.Tensor]
    training: dict[str, Any]  # the classifiers', the memories' and the optimisers' state
    started_from: str = ""

    def save(self, run: Path) -> None:
        with atomically(run / CHECKPOINT) as draft:
            recipe = msgspec.to_builtins(self.recipe)
            torch.save({**vars(self), "recipe": recipe, "format_version": FORMAT_VERSION}, draft)

    @classmethod
    def load(cls, run: Path) -> Checkpoint:
        try:
            saved = torch.load(run / CHECKPOINT, map_location="cpu", weights_only=True)
            version = saved.pop("format_version")
        except (OSError, EOFError, RuntimeError, pickle.UnpicklingError, KeyError, TypeError) as error:
            raise InputError(
                f"{run / CHECKPOINT} is unreadable, or not from this trainer: {error}"
            ) from error
        if version > FORMAT_VERSION:
            raise InputError(f"The run {run} comes from a newer Resight; upgrade to read it.")
        return cls(**{**saved, "recipe": msgspec.convert(saved["recipe"], Recipe)})
