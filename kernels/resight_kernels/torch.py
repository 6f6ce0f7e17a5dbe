"""The kernels for PyTorch: differentiable once, on the CPU or CUDA, under autocast and `torch.compile`.

Each is a custom operator, which is what compilers and tensor subclasses see. A plain eager call skips the
dispatcher, whose round trips through Python take longer than the whole triplet kernel.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from resight_kernels import _launch, _native

__all__ = ["batch_hard_triplet_loss", "check_partners", "efdm_mix"]

_Gradients = tuple[Tensor, None, None]


def efdm_mix(x: Tensor, partner: Tensor, weight: Tensor) -> Tensor:
    """Blend each value of `x` (B, C, H, W) with the one of equal rank in that channel of `x[partner]`.

    `partner` (B,) is a permutation of the batch, and `weight` (B,) the share that each image keeps; both are
    on the device of `x`. The result has the type and layout of `x`. As EFDMix defines it, an image's own
    gradient passes through unscaled.

    A `partner` that is no permutation raises ValueError; on a GPU, later: see `check_partners`.
    """
    if weight.requires_grad and torch.is_grad_enabled():
        raise ValueError("efdm_mix has no gradient for weight; pass weight.detach()")
    arguments = x, _as_int64(partner), weight.float() if weight.is_floating_point() else weight
    out: Tensor = _eager_efdm(*arguments) if _is_eager(x) else _efdm(*arguments)[0]
    return out


def batch_hard_triplet_loss(embeddings: Tensor, labels: Tensor, margin: float = 0.3) -> Tensor:
    """The mean of `max(0, margin + farthest positive - nearest negative)` over anchors that have both.

    `embeddings` is (B, D) and `labels` (B,), on the same device. The loss is a float32 scalar, and zero if
    there is no such anchor.
    """
    arguments = embeddings, _as_int64(labels), margin
    loss: Tensor = _eager_triplet(*arguments) if _is_eager(embeddings) else _triplet(*arguments)[0]
    return loss


def check_partners() -> None:
    """Raise ValueError if a GPU has found, since the last check, a `partner` that is no permutation.

    The host does not wait for the GPU, so such a call to `efdm_mix` returns, with a result that is all NaN.
    Every later forward or backward pass of `efdm_mix` on a GPU starts with this check. To be sure of work
    still in flight, call `torch.cuda.synchronize()` first.
    """
    _native.check_partners()


def _is_eager(tensor: Tensor) -> bool:
    return not torch.compiler.is_compiling() and type(tensor) is Tensor and not tensor.is_meta


def _as_int64(tensor: Tensor) -> Tensor:
    narrower = tensor.dtype in (torch.int32, torch.int16, torch.int8, torch.uint8)
    return tensor.long() if narrower else tensor


def _save_efdm(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(inputs[1], inputs[2], output[1])


def _save_triplet(ctx: Any, inputs: tuple[Tensor, Tensor, float], output: tuple[Tensor, Tensor]) -> None:
    ctx.save_for_backward(inputs[0], output[1])


def _backward(kernel: Callable[..., Tensor], ctx: Any, gradient: Tensor, *_: Tensor) -> _Gradients:
    return kernel(gradient, *ctx.saved_tensors), None, None


_efdm = torch.library.custom_op("resight::efdm_mix", _launch.efdm_forward, mutates_args=())
_efdm_backward = torch.library.custom_op("resight::efdm_mix_backward", _launch.efdm_backward, mutates_args=())
_triplet = torch.library.custom_op(
    "resight::batch_hard_triplet_loss", _launch.triplet_forward, mutates_args=()
)
_triplet_backward = torch.library.custom_op(
    "resight::batch_hard_triplet_loss_backward", _launch.triplet_backward, mutates_args=()
)

_efdm.register_fake(lambda x, partner, weight: _launch.efdm_results(x))
_efdm_backward.register_fake(lambda gradient, partner, weight, ranks: _launch.efdm_output(gradient))
_triplet.register_fake(lambda embeddings, labels, margin: _launch.triplet_results(embeddings, labels))
_triplet_backward.register_fake(lambda gradient, embeddings, triplets: _launch.triplet_gradient(embeddings))

_efdm.register_autograd(partial(_backward, _efdm_backward), setup_context=_save_efdm)
_triplet.register_autograd(partial(_backward, _triplet_backward), setup_context=_save_triplet)


def _eager(
    name: str,
    launch_forward: Callable[..., tuple[Tensor, Tensor]],
    save: Callable[..., None],
    launch_backward: Callable[..., Tensor],
    backward_operator: Callable[..., Tensor],
) -> Callable[..., Tensor]:
    def forward(ctx: Any, *inputs: object) -> Tensor:
        output = launch_forward(*inputs)
        save(ctx, inputs, output)
        return output[0]

    def backward(ctx: Any, gradient: Tensor) -> _Gradients:
        # Under create_graph the operator, which has no derivative, makes a second derivative an error.
        direct = _is_eager(gradient) and not torch.is_grad_enabled()
        return _backward(launch_backward if direct else backward_operator, ctx, gradient)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name, (torch.autograd.Function,), methods)
    apply: Callable[..., Tensor] = function.apply
    return apply


_eager_efdm = _eager("EfdmMix", _launch.efdm_forward, _save_efdm, _launch.efdm_backward, _efdm_backward)
_eager_triplet = _eager(
    "BatchHardTripletLoss",
    _launch.triplet_forward,
    _save_triplet,
    _launch.triplet_backward,
    _triplet_backward,
)
