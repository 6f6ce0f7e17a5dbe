"""CSDA-Net: a ResNet-IBN with channel attention after three stages, and spatial attention after the last."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.errors import InputError
from trainer import recipe
from trainer.models.backbones import ResNet
from trainer.models.embedder import NeckedEmbedder


class InstanceBatchNorm(nn.Module):
    """IBN-a: instance normalisation for the first half of the channels. It starts from `trained`'s values."""

    def __init__(self, trained: nn.BatchNorm2d) -> None:
        super().__init__()
        half = trained.num_features // 2
        self.instance = nn.GroupNorm(half, half)  # unlike InstanceNorm2d, it keeps channels last
        self.batch = nn.BatchNorm2d(half)
        values = {name: value for name, value in trained.state_dict().items() if value.ndim}
        self.instance.load_state_dict({name: values[name][:half] for name in ("weight", "bias")})
        self.batch.load_state_dict({name: value[half:] for name, value in values.items()})

    def forward(self, maps: Tensor) -> Tensor:
        first, second = (half.contiguous(memory_format=torch.channels_last) for half in maps.chunk(2, 1))
        return torch.cat([self.instance(first).to(maps.dtype), self.batch(second)], 1)


def _gate(channels: int) -> nn.Sequential:
    hidden = max(1, channels // 16)
    return nn.Sequential(
        nn.Linear(channels, hidden, bias=False),
        nn.ReLU(),
        nn.Linear(hidden, channels, bias=False),
        nn.Sigmoid(),
    )


class HybridPoolingChannelAttention(nn.Module):
    """HPCAM."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.of_mean, self.of_peak = _gate(channels), _gate(channels)

    def forward(self, maps: Tensor) -> Tensor:
        peaks = functional.max_pool2d(maps, maps.shape[2:]).flatten(1)
        gain: Tensor = 1 + self.of_mean(maps.mean((2, 3))) + self.of_peak(peaks)
        return maps * gain[:, :, None, None]


class FullPixelSpatialAttention(nn.Module):
    """FPSAM."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channel = _gate(channels)
        self.spatial = nn.Conv2d(1, 1, 3, stride=2, padding=1)
        self.mix = nn.Linear(channels, channels)

    def forward(self, maps: Tensor) -> Tensor:
        spatial = functional.interpolate(self.spatial(maps.mean(1, True)), maps.shape[2:], mode="bilinear")
        # A 1×1 convolution of an outer product is the product with the mixed factor: once, not per pixel.
        mixed = functional.linear(self.channel(maps.mean((2, 3))), self.mix.weight)
        return maps * (mixed[:, :, None, None] * spatial + self.mix.bias[:, None, None]).sigmoid()


class CsdaNet(NeckedEmbedder):
    backbone: ResNet

    def __init__(self, architecture: recipe.Csda) -> None:
        super().__init__(architecture)
        self.backbone = ResNet(architecture, last_stride=architecture.last_stride)
        *early, last = self.backbone.channels
        if architecture.instance_norm:
            for block in [block for stage in self.backbone.stages[:3] for block in stage.children()]:
                if not isinstance(block.bn1, nn.BatchNorm2d):
                    raise InputError(f"IBN needs batch normalisation, which {architecture.backbone} lacks.")
                block.add_module("bn1", InstanceBatchNorm(block.bn1))
        self.attention = nn.ModuleList(
            [*map(HybridPoolingChannelAttention, early), FullPixelSpatialAttention(last)]
            if architecture.attention
            else [nn.Identity()] * 4
        )
        self.add_neck(last)

    def pooled(self, pictures: Tensor) -> Tensor:
        maps: Tensor = self.backbone.stem(pictures)
        for stage, attend in zip(self.backbone.stages, self.attention, strict=True):
            maps = attend(stage(maps))
        return maps.mean((2, 3))
