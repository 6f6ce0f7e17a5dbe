"""Losses on distances. The batch-hard triplet loss is a native kernel."""

import torch
from torch import Tensor
from torch.nn import functional

_MAX_COSINE = 1 - 1e-6  # arccos has no finite slope at ±1


def centre_loss(vectors: Tensor, labels: Tensor, centres: Tensor) -> Tensor:
    return (vectors - centres[labels]).square().sum(1).mean()


def cosine_margin_loss(
    vectors: Tensor, weights: Tensor, labels: Tensor, *, margin: float = 0.25, scale: float = 24
) -> Tensor:
    """CosFace (Wang et al., 2018) on heads×B×width and heads×width×classes, summed over heads."""
    with torch.autocast(vectors.device.type, enabled=False):
        cosines = functional.normalize(vectors.float(), dim=2) @ functional.normalize(weights, dim=1)
    logits = scale * (cosines - margin * functional.one_hot(labels, weights.shape[2]))
    return functional.cross_entropy(logits.mT, labels.expand(len(logits), -1)) * len(logits)


def tuplet_loss(vectors: Tensor, labels: Tensor, *, slack_radians: float = 0.2, scale: float = 64) -> Tensor:
    """The mean over ordered positive pairs, each against all of its anchor's negatives."""
    with torch.autocast(vectors.device.type, enabled=False):
        directions = functional.normalize(vectors.float())
        cosines = directions @ directions.T
    same = labels[:, None] == labels
    pairs = same & ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    negatives = (scale * cosines).masked_fill(same, -1e9).logsumexp(1, keepdim=True)
    positives = scale * (cosines.clamp(-_MAX_COSINE, _MAX_COSINE).arccos() - slack_radians).cos()
    return (functional.softplus(negatives - positives) * pairs).sum() / pairs.sum().clamp(min=1)
