"""What every embedder offers to training and to export."""

from dataclasses import dataclass, field

from torch import Tensor, nn

from trainer.recipe import Network


@dataclass(frozen=True)
class Features:
    """What the losses see of a batch."""

    classified: list[Tensor]  # each heads×B×width; every head has a classifier of its own
    compared: list[Tensor]  # each B×width, for the metric losses
    penalties: dict[str, Tensor] = field(default_factory=dict)  # by their weights' names in the recipe


class Embedder(nn.Module):
    """Calling it gives the descriptors, B×D."""

    backbone: nn.Module
    classified_shapes: list[tuple[int, int]]  # heads and width
    compared_width: int

    def __init__(self, architecture: Network) -> None:
        super().__init__()
        self.architecture = architecture

    def features(self, pictures: Tensor) -> Features:
        raise NotImplementedError


class NeckedEmbedder(Embedder):
    """One vector. Metric losses see it before a BNNeck; the classifier and search see it after."""

    def add_neck(self, width: int) -> None:
        self.neck = bn_neck(width)
        self.classified_shapes, self.compared_width = [(1, width)], width

    def pooled(self, pictures: Tensor) -> Tensor:
        raise NotImplementedError

    def features(self, pictures: Tensor) -> Features:
        pooled = self.pooled(pictures).float()
        return Features([self.neck(pooled)[None]], [pooled])

    def forward(self, pictures: Tensor) -> Tensor:
        vectors: Tensor = self.neck(self.pooled(pictures))
        return vectors


def bn_neck(width: int) -> nn.BatchNorm1d:
    neck = nn.BatchNorm1d(width)
    neck.bias.requires_grad_(False)
    return neck
