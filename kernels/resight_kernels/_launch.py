"""Runs the kernels on tensors, with no autograd: allocates results and picks the threads or the stream.

The `*_results` functions double as the operators' fake implementations, so the two cannot disagree.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.utils.dlpack import to_dlpack

from resight_kernels import _native
from resight_kernels._recycling import recycled


def efdm_output(x: Tensor) -> Tensor:
    return torch.empty_like(x, memory_format=_layout(x))


def efdm_results(x: Tensor) -> tuple[Tensor, Tensor]:
    short = math.prod(x.shape[2:]) <= _native.MAX_SHORT_RANK_LENGTH
    return efdm_output(x), x.new_empty(x.shape, dtype=torch.int16 if short else torch.int32)


def efdm_forward(x: Tensor, partner: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    out, ranks = map(recycled, efdm_results(x))
    _run_efdm(_native.efdm_forward, x, partner, weight, out, ranks)
    return out, ranks


def efdm_backward(gradient: Tensor, partner: Tensor, weight: Tensor, ranks: Tensor) -> Tensor:
    out = recycled(efdm_output(gradient))
    _run_efdm(_native.efdm_backward, gradient, partner, weight, out, ranks.contiguous())
    return out


def triplet_results(embeddings: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    loss = embeddings.new_empty((), dtype=torch.float32)
    return loss, embeddings.new_empty((labels.numel() + 1, 4), dtype=torch.int32)


def triplet_forward(embeddings: Tensor, labels: Tensor, margin: float) -> tuple[Tensor, Tensor]:
    loss, triplets = triplet_results(embeddings, labels)
    _native.triplet_forward(
        to_dlpack(embeddings.contiguous()),
        to_dlpack(labels.contiguous()),
        margin,
        to_dlpack(loss),
        to_dlpack(triplets),
        _queue(embeddings),
    )
    return loss, triplets


def triplet_gradient(embeddings: Tensor) -> Tensor:
    return torch.empty_like(embeddings, memory_format=torch.contiguous_format)


def triplet_backward(gradient: Tensor, embeddings: Tensor, triplets: Tensor) -> Tensor:
    out = triplet_gradient(embeddings)
    _native.triplet_backward(
        to_dlpack(embeddings.contiguous()),
        to_dlpack(triplets),
        to_dlpack(gradient),
        to_dlpack(out),
        _queue(embeddings),
    )
    return out


def _run_efdm(
    kernel: Callable[..., None], x: Tensor, partner: Tensor, weight: Tensor, out: Tensor, ranks: Tensor
) -> None:
    workspace = None
    if x.is_cuda and x.dim() == 4:
        images, channels, height, width = x.shape
        size = _native.efdm_workspace_bytes(images, channels, height * width)
        workspace = to_dlpack(x.new_empty(size, dtype=torch.uint8))
    arrays = x.contiguous(memory_format=_layout(x)), partner.contiguous(), weight.contiguous(), out, ranks
    kernel(*map(to_dlpack, arrays), workspace, _queue(x))


def _layout(x: Tensor) -> torch.memory_format:
    channels_last = not x.is_contiguous() and x.is_contiguous(memory_format=torch.channels_last)
    return torch.channels_last if channels_last else torch.contiguous_format


def _queue(tensor: Tensor) -> int:
    if tensor.is_cuda:
        # What Inductor and Triton call: `torch.cuda.current_stream` builds an object, at a launch's cost.
        return torch._C._cuda_getCurrentRawStream(tensor.get_device())
    return torch.get_num_threads()
