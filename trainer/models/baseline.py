"""A plain ResNet, against which the papers' modules are measured."""

from torch import Tensor

from trainer import recipe
from trainer.models.backbones import ResNet
from trainer.models.embedder import NeckedEmbedder


class Baseline(NeckedEmbedder):
    backbone: ResNet

    def __init__(self, architecture: recipe.Baseline) -> None:
        super().__init__(architecture)
        self.backbone = ResNet(architecture, last_stride=architecture.last_stride)
        self.add_neck(self.backbone.channels[-1])

    def pooled(self, pictures: Tensor) -> Tensor:
        maps: Tensor = self.backbone(pictures)
        return maps.mean((2, 3))
