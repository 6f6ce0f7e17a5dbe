"""The kernels on NumPy arrays of float32 or float16.

A `_vjp` function also returns the backward pass, as a function from the result's gradient to the input's.
`threads` defaults to the number of cores that the process may use.
"""

import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from resight_kernels import _native

Floats = NDArray[np.floating[Any]]


def efdm_mix(x: Floats, partner: ArrayLike, weight: ArrayLike, *, threads: int | None = None) -> Floats:
    """Blend each value of `x` (B, C, H, W) with the one of equal rank in that channel of `x[partner]`.

    `partner` (B,) is a permutation of the batch, and `weight` (B,) the share that each image keeps.
    """
    return efdm_mix_vjp(x, partner, weight, threads=threads)[0]


def efdm_mix_vjp(
    x: Floats, partner: ArrayLike, weight: ArrayLike, *, threads: int | None = None
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """`efdm_mix` and its backward pass."""
    x, queue = _dense_images(x), _thread_count(threads)
    partner, weight = _integers("partner", partner), np.array(weight, np.float32)
    short = math.prod(x.shape[2:]) <= _native.MAX_SHORT_RANK_LENGTH
    out, ranks = np.empty_like(x), np.empty(x.shape, np.int16 if short else np.int32)
    _native.efdm_forward(x, partner, weight, out, ranks, None, queue)

    def backward(gradient: Floats) -> Floats:
        gradient = _dense_images(gradient)
        if gradient.shape != ranks.shape:
            raise ValueError(f"gradient must have shape {ranks.shape}, not {gradient.shape}")
        x_gradient = np.empty_like(gradient)
        _native.efdm_backward(gradient, partner, weight, x_gradient, ranks, None, queue)
        return x_gradient

    return out, backward


def batch_hard_triplet_loss(
    embeddings: Floats, labels: ArrayLike, margin: float = 0.3, *, threads: int | None = None
) -> float:
    """The mean of `max(0, margin + farthest positive - nearest negative)` over anchors that have both.

    `embeddings` is (B, D) and `labels` (B,). With no such anchor the loss is zero.
    """
    return batch_hard_triplet_loss_vjp(embeddings, labels, margin, threads=threads)[0]


def batch_hard_triplet_loss_vjp(
    embeddings: Floats, labels: ArrayLike, margin: float = 0.3, *, threads: int | None = None
) -> tuple[float, Callable[[float], Floats]]:
    """`batch_hard_triplet_loss` and its backward pass, which reads `embeddings` again."""
    embeddings, queue = np.require(embeddings, requirements=("C", "A")), _thread_count(threads)
    labels = _integers("labels", labels)
    loss, triplets = np.empty((), np.float32), np.empty((labels.size + 1, 4), np.int32)
    _native.triplet_forward(embeddings, labels, margin, loss, triplets, queue)

    def backward(gradient: float) -> Floats:
        out = np.empty_like(embeddings)
        _native.triplet_backward(embeddings, triplets, np.array(gradient, np.float32), out, queue)
        return out

    return float(loss), backward


def _dense_images(x: Floats) -> Floats:
    x = np.require(x, requirements="A")
    channels_last = x.ndim == 4 and x.transpose(0, 2, 3, 1).flags.c_contiguous
    return x if channels_last else np.require(x, requirements="C")


def _integers(name: str, values: ArrayLike) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{name} must hold integers, not {array.dtype}")
    return array.astype(np.int64, order="C")


def _thread_count(threads: int | None) -> int:
    if threads is None:
        return os.process_cpu_count() or 1
    if threads < 1:
        raise ValueError(f"threads must be at least 1, not {threads}")
    return threads
