"""SCPNet: each group of channels learns to describe one band of the body from the whole picture."""

from torch import Tensor, nn
from torch.nn import functional

from resight.errors import InputError
from trainer import recipe
from trainer.models.backbones import ResNet, band_means, require_multiple
from trainer.models.embedder import Embedder, Features


class ScpNet(Embedder):
    backbone: ResNet

    def __init__(self, architecture: recipe.Scpnet) -> None:
        super().__init__(architecture)
        self.bands, self.narrowing = architecture.bands, architecture.narrowing
        require_multiple("height", architecture.height, self.bands * 16 * architecture.last_stride)
        self.backbone = ResNet(architecture, last_stride=architecture.last_stride)
        channels = self.backbone.channels[-1]
        width, left_over = divmod(channels, self.narrowing)
        if left_over:
            raise InputError(f"model.narrowing must divide the backbone's {channels} channels.")
        self.widen = nn.Sequential(
            nn.Conv2d(channels, self.bands * width, 1, bias=False), nn.BatchNorm2d(self.bands * width)
        )
        self.dropout = nn.Dropout(architecture.dropout)
        self.classified_shapes, self.compared_width = [(self.bands, width)], width

    def targets(self, maps: Tensor) -> Tensor:
        """The local branch: bands×B×width."""
        return functional.avg_pool1d(band_means(maps.detach().float(), self.bands), self.narrowing)

    def features(self, pictures: Tensor) -> Features:
        maps = self.backbone(pictures)
        groups = self.widen(maps).mean((2, 3)).float().unflatten(1, (self.bands, -1)).transpose(0, 1)
        penalties = {"alignment": alignment_loss(groups, self.targets(maps))}
        return Features([self.dropout(groups)], list(groups), penalties)

    def forward(self, pictures: Tensor) -> Tensor:
        # With fixed statistics the head is affine, so pooling first gives the same for less.
        vectors: Tensor = self.widen(self.backbone(pictures).mean((2, 3), keepdim=True))
        return vectors.flatten(1)


def alignment_loss(groups: Tensor, targets: Tensor) -> Tensor:
    """The sum of each band's mean squared error."""
    return len(groups) * functional.mse_loss(groups, targets)
