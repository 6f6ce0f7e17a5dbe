"""A vision transformer as an embedder."""

import timm
import torch
from torch import Tensor

from trainer import recipe
from trainer.models.backbones import create_backbone
from trainer.models.embedder import NeckedEmbedder


class TransformerEmbedder(NeckedEmbedder):
    """The class token and the mean patch token, side by side."""

    backbone: timm.models.VisionTransformer

    def __init__(self, architecture: recipe.Transformer) -> None:
        super().__init__(architecture)
        self.backbone, self.normalise = create_backbone(
            architecture,
            timm.models.VisionTransformer,
            img_size=(architecture.height, architecture.width),
            drop_path_rate=architecture.drop_path,
        )
        self.add_neck(2 * self.backbone.num_features)

    def resize(self, height: int, width: int) -> None:
        """Resamples the position embedding for pictures of another size."""
        self.backbone.set_input_size((height, width))

    def tokens(self, pictures: Tensor) -> Tensor:
        tokens: Tensor = self.backbone.forward_features(self.normalise(pictures))
        return tokens

    def pooled(self, pictures: Tensor) -> Tensor:
        tokens = self.tokens(pictures)
        return torch.cat([tokens[:, 0], tokens[:, self.backbone.num_prefix_tokens :].mean(1)], 1)
