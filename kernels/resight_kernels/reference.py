"""The kernels' definitions in plain PyTorch: the tests' oracles and the benchmark's baselines.

They take the arguments of `resight_kernels.torch`, and float64 too. They check nothing.
"""

from typing import Any

import torch
from torch import Tensor


def efdm_mix(x: Tensor, partner: Tensor, weight: Tensor) -> Tensor:
    rows = x.flatten(2)
    with torch.no_grad():
        order = rows.argsort(dim=2, stable=True)
    wide = rows.to(torch.promote_types(x.dtype, torch.float32))
    lent = wide.gather(2, order).index_select(0, partner)
    matched = torch.empty_like(lent).scatter_(2, order, lent)
    kept = weight.to(wide.dtype)[:, None, None]
    mixed: Tensor = _Blend.apply(wide, matched, kept)
    return mixed.to(x.dtype).view(x.shape)


class _Blend(torch.autograd.Function):
    """`own + (1 - kept) * (matched - own.detach())`, in a form that leaves an infinite `own` infinite."""

    @staticmethod
    def forward(ctx: Any, own: Tensor, matched: Tensor, kept: Tensor) -> Tensor:
        ctx.save_for_backward(kept)
        return (kept * own).addcmul_(1 - kept, matched)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        return gradient, (1 - ctx.saved_tensors[0]) * gradient, None


def batch_hard_triplet_loss(embeddings: Tensor, labels: Tensor, margin: float = 0.3) -> Tensor:
    x = embeddings.to(torch.promote_types(embeddings.dtype, torch.float32))
    if len(x) == 0:
        return x.sum()
    with torch.no_grad(), torch.autocast(x.device.type, enabled=False):
        # The expansion cancels badly for close rows, so it only selects.
        products = x @ x.T
        scores = products.diagonal() - 2 * products  # squared distance, less the anchor's own squared norm
        negative = labels[:, None] != labels
        positive = (~negative).fill_diagonal_(False)
        farthest = torch.where(positive, scores, -torch.inf).argmax(1)
        nearest = torch.where(negative, scores, torch.inf).argmin(1)
        valid = positive.any(1) & negative.any(1)
    chosen = x.index_select(0, torch.cat([farthest, nearest])).unflatten(0, (2, len(x)))
    to_positive, to_negative = torch.linalg.vector_norm(x - chosen, dim=2).clamp_min(1e-6)
    losses = torch.where(valid, (margin + (to_positive - to_negative)).relu(), 0)
    return losses.sum() / valid.sum().clamp_min(1)
