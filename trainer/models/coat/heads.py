"""One step of the cascade: from a box's pooled map to its score, its better box and its embedding."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

_HEADS = 8
_EMBEDDING = 256


class Exchange(NamedTuple):
    """Occluded attention: every box takes one row or column of its tokens from a partner."""

    strip: Tensor  # grid×grid flags
    partners: Tensor

    @classmethod
    def draw(cls, maps: Tensor) -> Exchange:
        strip = torch.zeros(maps.shape[2:], dtype=torch.bool)
        strip.select(int(torch.randint(2, ())), int(torch.randint(len(strip), ()))).fill_(True)
        return cls(strip.to(maps.device), torch.randperm(len(maps), device=maps.device))

    def apply(self, maps: Tensor) -> Tensor:
        return torch.where(self.strip, maps[self.partners], maps)


class ScaleEncoder(nn.Module):
    """Tokens of one kernel size through one encoder layer, and folded back onto their slice."""

    def __init__(self, channels: int, kernel: int) -> None:
        super().__init__()
        width = channels // 2
        self.tokenise = nn.Conv2d(channels, width, kernel, padding=kernel // 2)
        self.norm = nn.LayerNorm(width)
        self.query_key_value, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )
        # A linear map to k² cells, folded with overlaps summed, is a transposed convolution.
        self.fold = nn.ConvTranspose2d(width, channels, kernel, padding=kernel // 2)

    def forward(self, maps: Tensor, exchange: Exchange | None) -> Tensor:
        grid = self.tokenise(maps)
        tokens = self.norm((exchange.apply(grid) if exchange else grid).flatten(2).mT)
        query, key, value = (
            self.query_key_value(tokens).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()
        )
        attended = (query @ key.mT * query.shape[-1] ** -0.5).softmax(-1) @ value
        tokens = tokens + self.merge(attended.transpose(1, 2).flatten(2))
        tokens = tokens + self.feed(tokens)
        folded: Tensor = self.fold(tokens.mT.unflatten(2, maps.shape[2:]))
        return maps + folded


def _peaks(maps: Tensor) -> Tensor:
    return functional.max_pool2d(maps, maps.shape[2:]).flatten(1)


class TransformerHead(nn.Module):
    def __init__(self, channels: int, width: int, *, occluded: bool) -> None:
        super().__init__()
        self.occluded = occluded
        self.narrow, self.widen = nn.Conv2d(channels, width, 1), nn.Conv2d(width, 4 * width, 1)
        self.scales = nn.ModuleList(ScaleEncoder(width // 2, kernel) for kernel in (1, 3))

    def forward(self, regions: Tensor) -> Tensor:
        maps = self.narrow(regions)
        exchange = Exchange.draw(maps) if self.training and self.occluded else None
        slices = [encode(part, exchange) for encode, part in zip(self.scales, maps.chunk(2, 1), strict=True)]
        return _peaks(self.widen(maps + torch.cat(slices, 1)))


class Verdicts(NamedTuple):
    logits: Tensor  # of being a person
    offsets: Tensor
    embeddings: Tensor | None  # of unit length


class DetectingStep(nn.Module):
    """The first step, which only tells people from background."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.head = TransformerHead(channels, width, occluded=False)
        self.classes, self.offsets = nn.Linear(4 * width, 2), nn.Linear(4 * width, 4)
        nn.init.normal_(self.offsets.weight, std=0.001)

    def forward(self, regions: Tensor) -> Verdicts:
        summary = self.head(regions)
        background, person = self.classes(summary).float().unbind(1)
        return Verdicts(person - background, self.offsets(summary), None)


def _linear_with_norm(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs))


class IdentifyingStep(nn.Module):
    """A later step. Its embedding's direction says who it is, and its length whether it is a person."""

    embedding_width = _EMBEDDING

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.head = TransformerHead(channels, width, occluded=True)
        self.direct = nn.Conv2d(channels, channels, 1)
        self.from_direct, self.from_head = (
            _linear_with_norm(n, _EMBEDDING // 2) for n in (channels, 4 * width)
        )
        self.offsets = _linear_with_norm(4 * width, 4)
        self.length = nn.BatchNorm1d(1)

    def forward(self, regions: Tensor) -> Verdicts:
        summary, direct = self.head(regions), self.direct(regions)
        direct = _peaks(Exchange.draw(direct).apply(direct) if self.training else direct)
        vectors = torch.cat([self.from_direct(direct), self.from_head(summary)], 1).float()
        lengths = vectors.norm(dim=1, keepdim=True)
        return Verdicts(self.length(lengths)[:, 0], self.offsets(summary), vectors / lengths.clamp(min=1e-12))
