"""Networks from timm, and the layers that several papers put on them."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

from resight.errors import InputError, ResightError
from trainer.models.normalise import Normalise
from trainer.recipe import Network


def create_backbone(architecture: Network, family: type[nn.Module], **options: Any) -> tuple[Any, Normalise]:
    name = architecture.backbone
    modules = timm.list_models(module=family.__module__.rpartition(".")[2])
    if name.partition(".")[0] not in modules:
        raise InputError(f"The backbone {name} is not one of timm's {family.__name__} models.")
    try:
        network = timm.create_model(name, pretrained=architecture.pretrained, num_classes=0, **options)
    except (OSError, RuntimeError) as error:
        raise ResightError(f"Cannot get the backbone {name}: {error}") from error
    statistics = timm.data.resolve_model_data_config(network)
    return network, Normalise(statistics["mean"], statistics["std"])


class ResNet(nn.Module):
    """A stem that takes pictures, and stages that a paper may put its own modules between."""

    def __init__(self, architecture: Network, *, last_stride: int = 2, stages: int = 4) -> None:
        super().__init__()
        network, normalise = create_backbone(architecture, timm.models.ResNet)
        for module in network.layer4[0].modules():
            if getattr(module, "stride", None) in (2, (2, 2)):
                module.stride = (last_stride, last_stride)
            if isinstance(module, nn.AvgPool2d):  # some ResNets' shortcuts pool instead of striding
                module.kernel_size = last_stride
        # Pooling before the ReLU gives the same values from a quarter of the work.
        self.stem = nn.Sequential(normalise, network.conv1, network.bn1, network.maxpool, nn.ReLU())
        self.stages = nn.Sequential(
            *(network.layer1, network.layer2, network.layer3, network.layer4)[:stages]
        )
        self.channels: list[int] = [stage["num_chs"] for stage in network.feature_info[1 : stages + 1]]

    def forward(self, pictures: Tensor) -> Tensor:
        maps: Tensor = self.stages(self.stem(pictures))
        return maps


def projection(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


def band_means(maps: Tensor, bands: int) -> Tensor:
    """B×C×H×W to bands×B×C, from the top down."""
    return torch.unflatten(maps, 2, (bands, -1)).mean((3, 4)).permute(2, 0, 1)


def require_multiple(side: str, pixels: int, multiple: int) -> None:
    if pixels % multiple:
        raise InputError(f"This model needs a model.{side} that is a multiple of {multiple}, not {pixels}.")
