"""Reuses the memory of large CPU results, as PyTorch's own allocator does for GPUs.

Otherwise each lands in fresh pages, and faulting those in takes as long as EFDMix itself.
"""

import weakref
from collections import deque
from contextlib import suppress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_SMALLEST_BYTES = 4 << 20
# Enough for the three results of each of two layers. It has no lock, since a finaliser may run anywhere.
_spare: deque[NDArray[np.uint8]] = deque(maxlen=6)


def recycled(empty: Tensor) -> Tensor:
    """Moves a new, dense tensor into memory that comes back once its last view is gone."""
    if not empty.is_cpu or empty.nbytes < _SMALLEST_BYTES:
        return empty
    block = _take(empty.nbytes)
    loan = block[:]
    weakref.finalize(loan, _spare.append, block).atexit = False
    return empty.set_(torch.from_numpy(loan).untyped_storage(), 0, empty.shape, empty.stride())


def _take(size: int) -> NDArray[np.uint8]:
    with suppress(IndexError):  # another thread took the last one
        for _ in range(len(_spare)):
            block = _spare.popleft()
            if len(block) == size:
                return block
            _spare.append(block)
    return np.empty(size, np.uint8)
