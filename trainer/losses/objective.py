"""What the loop needs of a task."""

import torch
from torch import Tensor, nn

from trainer.models import Model
from trainer.models.light import LightDetector


class Objective(nn.Module):
    """A model with all that only training needs. Called on a batch, it gives each weighted loss by name."""

    model: Model | LightDetector

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        raise NotImplementedError

    def own_optimisers(self) -> list[torch.optim.Optimizer]:
        """For parameters that do not follow the recipe's schedule."""
        return []

    def finish_step(self) -> None:
        """Called once the weights have been updated."""
