"""A small detector: the first stages of a MobileNet, a feature pyramid, and a box for each of its cells."""

import math
from collections.abc import Sequence

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.errors import InputError
from resight.inference.detection import STRIDE
from resight.vocabulary import Kind
from trainer.models.backbones import create_backbone, projection
from trainer.recipe import Light

_FINEST = 8  # stride
_FIRST_SCORE = 0.01  # or the background would swamp the first steps
_FIRST_REACH = 3.0  # strides from a cell's centre to each side of its box
_MAX_GROWTH = 4.0  # of the reach, as a logarithm


class LightDetector(nn.Module):
    """It has no pooling over the picture and no notion of position, so a mosaic is as good as a frame."""

    def __init__(self, architecture: Light, kinds: Sequence[Kind]) -> None:
        super().__init__()
        self.kinds = list(kinds)
        network, self.normalise = create_backbone(architecture, timm.models.MobileNetV3)
        for block in network.modules():
            if hasattr(block, "se"):
                block.se = nn.Identity()  # it averages over the whole picture
        self.backbone = nn.ModuleList(
            [nn.Sequential(network.conv_stem, network.bn1), *network.blocks[: architecture.stages]]
        )
        with torch.no_grad():
            levels = self.eval()._levels(torch.zeros(1, 2 * STRIDE, 2 * STRIDE, 3))
        strides = [2 * STRIDE // level.shape[-1] for level in levels]
        if not _FINEST <= strides[-1] <= STRIDE:
            raise InputError(
                f"With this model.stages, the backbone's stride is not from {_FINEST} to {STRIDE}."
            )
        # The last stage at each stride, from the coarsest down.
        self._stages = {stride: place for place, stride in enumerate(strides) if stride >= _FINEST}
        self.strides = sorted(self._stages, reverse=True)
        width = architecture.head_channels
        self.laterals = nn.ModuleList(
            projection(levels[self._stages[stride]].shape[1], width) for stride in self.strides
        )
        self.mixers = nn.ModuleList(_mixer(width) for _ in self.strides)
        self.towers = nn.ModuleList(_mixer(width) for _ in self.strides)
        self.outputs = nn.ModuleList(_output(width, len(kinds)) for _ in self.strides)
        self.train()

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """As a bundle's graph: scores, and boxes as fractions of the picture."""
        logits, boxes, _ = self.cells(pictures)
        sides = torch.cat([boxes.new_full((1,), side) for side in 2 * (pictures.shape[2], pictures.shape[1])])
        return logits.sigmoid(), boxes / sides

    def cells(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Logits, B×N×K; boxes in pixels, B×N×4; and each cell's centre and stride, N×3."""
        levels, maps, outputs, places = self._levels(pictures), None, [], []
        for n, stride in enumerate(self.strides):
            own = self.laterals[n](levels[self._stages[stride]])
            maps = self.mixers[n](
                own if maps is None else own + functional.interpolate(maps, scale_factor=2.0)
            )
            outputs.append(self.outputs[n](self.towers[n](maps)).float().flatten(2))
            rows, columns = (stride * (torch.arange(side, device=own.device) + 0.5) for side in own.shape[2:])
            y, x = torch.meshgrid(rows, columns, indexing="ij")
            places.append(torch.stack([x, y, torch.full_like(x, stride)]).flatten(1))
        # With the cells along the last axis, this arithmetic vectorises.
        logits, growth = torch.cat(outputs, 2).split([len(self.kinds), 4], 1)
        cells = torch.cat(places, 1)
        before, after = (_FIRST_REACH * cells[2] * growth.clamp(max=_MAX_GROWTH).exp()).split(2, 1)
        boxes = torch.cat([cells[:2] - before, cells[:2] + after], 1)
        return logits.transpose(1, 2), boxes.transpose(1, 2), cells.T

    @torch.no_grad()
    def rescale(self, kind: Kind, gain: float, shift: float) -> None:
        """Maps this kind's logits linearly, at no cost to the graph."""
        column = self.kinds.index(kind)
        for output in self.outputs:
            output.get_parameter("weight")[column].mul_(gain)
            output.get_parameter("bias")[column].mul_(gain).add_(shift)

    def _levels(self, pictures: Tensor) -> list[Tensor]:
        maps = self.normalise(pictures)
        return [maps := stage(maps) for stage in self.backbone]


def _mixer(channels: int) -> nn.Sequential:
    convolution = nn.Conv2d(channels, channels, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels), nn.ReLU())


def _output(channels: int, kinds: int) -> nn.Conv2d:
    output = nn.Conv2d(channels, kinds + 4, 1)
    nn.init.normal_(output.weight, std=0.01)
    first = math.log(_FIRST_SCORE / (1 - _FIRST_SCORE))
    output.bias = nn.Parameter(torch.tensor([first] * kinds + [0.0] * 4))
    return output
