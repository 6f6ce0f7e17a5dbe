"""The first layer of every network, so that a bundle carries its own normalisation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn


class Normalise(nn.Module):
    """B×H×W×3 in 0–255, to standardised B×3×H×W. `mean` and `deviation` are for values in 0–1."""

    mean: Tensor
    gain: Tensor

    def __init__(self, mean: Sequence[float], deviation: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor(mean).view(3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / (255 * torch.tensor(deviation).view(3, 1, 1)), persistent=False)

    def forward(self, pictures: Tensor) -> Tensor:
        return (pictures.float().permute(0, 3, 1, 2) - self.mean) * self.gain
