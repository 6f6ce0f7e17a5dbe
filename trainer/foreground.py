"""Tells a crop's subject from its background, without labels."""

from torch import Tensor
from torch.nn import functional

from trainer.models.transformer import TransformerEmbedder
from trainer.recipe import Transformer

_ROWS, _COLUMNS, _PATCH = 14, 6, 14


class Foreground:
    """In untrained DINOv2's patch tokens, that difference is the first principal component.

    This is no `Module`, so that optimisers and checkpoints pass it over.
    """

    def __init__(self) -> None:
        size = Transformer("vit_small_patch14_dinov2.lvd142m", _ROWS * _PATCH, _COLUMNS * _PATCH)
        self._network = TransformerEmbedder(size).eval().requires_grad_(False)

    def __call__(self, planes: Tensor) -> Tensor:
        """B×3×H×W in 0–255, to B×1×H×W: 1 on the subject. The pictures share one component, so give many."""
        if self._network.neck.weight.device != planes.device:
            self._network.to(planes.device)
        small = functional.interpolate(planes, (_ROWS * _PATCH, _COLUMNS * _PATCH), mode="bilinear")
        tokens = self._network.tokens(small.permute(0, 2, 3, 1))[:, -_ROWS * _COLUMNS :].float()
        tokens = tokens.unflatten(1, (_ROWS, _COLUMNS))
        tokens = tokens - tokens.mean((1, 2), keepdim=True)
        middle = tokens.new_zeros(_ROWS, _COLUMNS)
        middle[1:-1, 2:-2] = 1
        # Two power iterations from "middle less the rest". What a token's place explains is taken out first.
        direction = (tokens * middle[..., None]).sum((0, 1, 2))
        spread = (tokens - tokens.mean(0)).flatten(0, 2)
        for _ in range(2):
            direction = functional.normalize((spread @ direction) @ spread, dim=0)
        scores = (tokens @ direction).float()
        scores = scores / scores.std((1, 2), keepdim=True).clamp(min=1e-6) + 0.7 * middle
        enlarged = functional.interpolate(scores[:, None], planes.shape[2:], mode="bilinear")
        return (10 * (enlarged + 0.3)).sigmoid()
