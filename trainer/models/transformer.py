"""A vision transformer as an embedder."""

import timm
import torch
from torch import Tensor, nn

from resight.errors import InputError
from trainer.models.normalise import Normalise
from trainer.recipe import Architecture


class TransformerEmbedder(nn.Module):
    """The class token and the mean patch token, side by side, through a BNNeck."""

    def __init__(self, architecture: Architecture, *, pretrained: bool) -> None:
        super().__init__()
        self.architecture = architecture
        backbone = timm.create_model(
            architecture.backbone,
            pretrained=pretrained,
            num_classes=0,
            img_size=(architecture.height, architecture.width),
            drop_path_rate=architecture.drop_path,
        )
        if not isinstance(backbone, timm.models.VisionTransformer):
            raise InputError(f"The backbone {architecture.backbone} is not a plain vision transformer.")
        self.backbone = backbone
        statistics = timm.data.resolve_model_data_config(self.backbone)
        self.normalise = Normalise(statistics["mean"], statistics["std"])
        self.dimensions = 2 * self.backbone.num_features
        self.neck = nn.BatchNorm1d(self.dimensions)
        self.neck.bias.requires_grad_(False)

    def pooled(self, pictures: Tensor) -> Tensor:
        """The vector before the neck, which metric losses see."""
        tokens = self.backbone.forward_features(self.normalise(pictures))
        return torch.cat([tokens[:, 0], tokens[:, self.backbone.num_prefix_tokens :].mean(1)], 1)

    def forward(self, pictures: Tensor) -> Tensor:
        vectors: Tensor = self.neck(self.pooled(pictures))
        return vectors
