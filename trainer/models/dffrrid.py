"""DFFRRID: a person as horizontal stripes at three granularities, and how each pair relates to the rest."""

import math

import torch
from torch import Tensor, nn

from trainer import recipe
from trainer.models.backbones import ResNet, projection, require_multiple
from trainer.models.embedder import Embedder, Features

GRANULARITIES = (2, 4, 6)
_PARTS = sum(GRANULARITIES)


def stripes(maps: Tensor, count: int) -> Tensor:
    """B×C×H×W to each band's maximum: count×B×C."""
    return torch.unflatten(maps, 2, (count, -1)).amax((3, 4)).permute(2, 0, 1)


def pairs_and_rests(parts: Tensor) -> tuple[Tensor, Tensor]:
    """Each stripe plus the next, and the mean of the others. Of two stripes, each one and the other."""
    following = parts.roll(-1, 0)
    if len(parts) == 2:
        return parts, following
    pairs = parts + following
    return pairs, (parts.sum(0) - pairs) / (len(parts) - 2)


class PartLinear(nn.Module):
    """Separate weights for each part, as one batched product: parts×B×inputs to parts×B×outputs."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(_PARTS, inputs, outputs) * math.sqrt(2 / inputs))

    def forward(self, parts: Tensor) -> Tensor:
        return parts @ self.weight


class PartActivation(nn.Module):
    """Separate batch normalisation for each part, then ReLU."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(_PARTS * width)

    def forward(self, parts: Tensor) -> Tensor:
        flat: Tensor = self.norm(parts.transpose(0, 1).flatten(1))
        return torch.unflatten(flat.relu(), 1, (_PARTS, -1)).transpose(0, 1)


class Branches(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.whole = projection(channels, width)
        nn.init.kaiming_normal_(self.whole.get_parameter("0.weight"))
        self.shared = PartLinear(channels, width)  # by a stripe and the pair that it begins
        self.stripe, self.pair = PartActivation(width), PartActivation(width)
        self.rest = nn.Sequential(PartLinear(channels, width), PartActivation(width))
        self.relation = nn.Sequential(PartLinear(2 * width, width), PartActivation(width))

    def forward(self, maps: Tensor) -> Tensor:
        """25×B×width: the global vector, twelve relations, then twelve stripes."""
        parts = [stripes(maps, count) for count in GRANULARITIES]
        pairs, rests = (torch.cat(side) for side in zip(*map(pairs_and_rests, parts), strict=True))
        pair = self.pair(self.shared(pairs))
        relations = pair + self.relation(torch.cat([pair, self.rest(rests)], 2))
        return torch.cat(
            [stripes(self.whole(maps), 1), relations, self.stripe(self.shared(torch.cat(parts)))]
        )


class Dffrrid(Embedder):
    backbone: ResNet

    def __init__(self, architecture: recipe.Dffrrid) -> None:
        super().__init__(architecture)
        require_multiple(
            "height", architecture.height, math.lcm(*GRANULARITIES) * 16 * architecture.last_stride
        )
        self.backbone = ResNet(architecture, last_stride=architecture.last_stride)
        width = architecture.part_channels
        self.branches = Branches(self.backbone.channels[-1], width)
        self.classified_shapes, self.compared_width = [(1 + 2 * _PARTS, width)], (1 + _PARTS) * width

    def features(self, pictures: Tensor) -> Features:
        vectors = self.branches(self.backbone(pictures))
        # A lone stripe may show only background, so it gets no metric loss.
        return Features([vectors], [vectors[: 1 + _PARTS].transpose(0, 1).flatten(1)])

    def forward(self, pictures: Tensor) -> Tensor:
        vectors: Tensor = self.branches(self.backbone(pictures))
        return vectors.transpose(0, 1).flatten(1)
