"""The light detector's losses: each box is taught to the few cells that predict it best.

The assignment follows TOOD (Feng et al., 2021), and the score's loss is the quality focal loss (Li et al.,
2020), so that a cell's score tells how good its box is.
"""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import distance_box_iou_loss

from resight.errors import InputError
from trainer.losses.objective import Objective
from trainer.models.light import LightDetector
from trainer.recipe import Losses

_CELLS_FOR_A_BOX = 9
_LENGTHS = (9, 22)  # of the boxes that a level answers for, in its strides
_SPREAD = 0.3  # of the preference for a box's middle, as a share of its sides
_TINY = 1e-12


class BoxQualityObjective(Objective):
    model: LightDetector

    def __init__(self, model: LightDetector, losses: Losses) -> None:
        super().__init__()
        if losses.weights().keys() != {"box_quality", "box_regression"}:
            raise InputError(
                "A light detector takes the losses box_quality and box_regression, and no others."
            )
        self.model, self._losses = model, losses

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        """Takes pictures; boxes, B×M×4; and beliefs, B×M×K, which are zero in the rows that only pad."""
        pictures, boxes, beliefs = batch
        logits, predicted, cells = self.model.cells(pictures)
        owners, quality = _assign(logits.sigmoid(), predicted, cells, boxes, beliefs)
        wanted = quality[..., None] * beliefs.take_along_dim(owners[..., None], 1)
        surprise = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none")
        weights = wanted.sum(-1)
        taught, total = weights > 0, weights.sum().clamp(min=1)
        errors = distance_box_iou_loss(predicted[taught], boxes.take_along_dim(owners[..., None], 1)[taught])
        scoring = (surprise * (logits.sigmoid() - wanted).square()).sum()
        return {
            "box_quality": self._losses.box_quality * scoring / total,
            "box_regression": self._losses.box_regression * (errors * weights[taught]).sum() / total,
        }


@torch.no_grad()
def _assign(
    scores: Tensor, predicted: Tensor, cells: Tensor, boxes: Tensor, beliefs: Tensor
) -> tuple[Tensor, Tensor]:
    """Each cell's box, and the score that it deserves: B×N each."""
    near, far = boxes[:, :, None].split(2, -1)
    own_near, own_far = predicted[:, None].split(2, -1)
    shared = (far.minimum(own_far) - near.maximum(own_near)).clamp(min=0).prod(-1)
    overlap = shared / ((far - near).prod(-1) + (own_far - own_near).prod(-1) - shared + _TINY)  # B×M×N
    centres, strides = cells[:, :2], cells[:, 2]
    offsets = (centres - (near + far) / 2) / (far - near).maximum(strides[:, None])
    lengths = (far - near).amax(-1) / strides
    inside = (offsets.abs() <= 0.5).all(-1) & (beliefs.sum(-1, keepdim=True) > 0)
    inside &= (lengths >= _LENGTHS[0]) | (strides == strides.min())
    inside &= (lengths <= _LENGTHS[1]) | (strides == strides.max())
    middle = (-offsets.square().sum(-1) / (2 * _SPREAD**2)).exp()
    own_scores = scores.transpose(1, 2).take_along_dim(beliefs.argmax(-1, keepdim=True), 1)
    fitness = inside * middle * own_scores.sqrt() * overlap**4
    chosen = (fitness > 0) & (fitness >= fitness.topk(_CELLS_FOR_A_BOX).values[..., -1:])
    owners = (chosen * overlap).argmax(1, keepdim=True)
    chosen &= owners == torch.arange(boxes.shape[1], device=boxes.device)[:, None]
    fitness *= chosen
    best = (chosen * overlap).amax(-1, keepdim=True)
    quality = best * (fitness / (fitness.amax(-1, keepdim=True) + _TINY)).sqrt()
    return owners[:, 0], quality.sum(1)
