"""Native kernels for training: EFDMix and the batch-hard triplet loss.

These names work on NumPy arrays and do not import torch. `resight_kernels.torch` has the same operations for
autograd, and `resight_kernels.reference` their definitions in plain PyTorch.
"""

from resight_kernels._build import BuildInfo, build_info
from resight_kernels._numpy import (
    batch_hard_triplet_loss,
    batch_hard_triplet_loss_vjp,
    efdm_mix,
    efdm_mix_vjp,
)

__all__ = [
    "BuildInfo",
    "batch_hard_triplet_loss",
    "batch_hard_triplet_loss_vjp",
    "build_info",
    "efdm_mix",
    "efdm_mix_vjp",
]
