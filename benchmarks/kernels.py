"""Times each kernel, forward and backward, against the fastest of several versions in plain PyTorch.

    python -m benchmarks.kernels [--device cuda] [--only TEXT ...]

Prints a Markdown table. Every version must first reproduce the kernel's results. The versions then take turns
in one process, and each figure is a median over the turns. GB/s counts only the bytes that no version can
avoid: each input read, and each result written, once in each pass.
"""

import argparse
import math
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from resight_kernels import build_info, reference
from resight_kernels import torch as native

Operation = Callable[..., Tensor]
Step = Callable[[], object]

KERNEL = "kernel"
TURN_SECONDS = 0.01

# ResNet-50's first two stages on 384×128, 256×128, 256×256 and 384×192 crops.
EFDM_PAPER_SHAPES = [
    (64, channels, height // stride, width // stride)
    for channels, stride in [(256, 4), (512, 8)]
    for height, width in [(384, 128), (256, 128), (256, 256), (384, 192)]
]
EFDM_OTHER_SHAPES = [(48, 96, 56, 56), (32, 320, 37, 19), (128, 1024, 14, 14), (8, 64, 160, 120)]
TRIPLET_PAPER_SHAPES = [(64, 2048), (64, 3328), (64, 5120), (96, 2048)]
TRIPLET_OTHER_SHAPES = [(32, 512), (124, 1001), (256, 768), (1024, 2048)]

# The kernel's time depends on the values. EFDMix follows a ReLU in the papers; heavy ties are its worst case.
FEATURES: dict[str, Operation] = {"ReLU": torch.relu, "dense": lambda x: x, "tied": torch.ceil}


class SortOnceEfdm(torch.autograd.Function):
    """One sort, then in each pass a single expression, which Inductor fuses into one scatter."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, partner: Tensor, weight: Tensor) -> Tensor:
        ordered, order = x.flatten(2).contiguous().sort(dim=2, stable=True)
        ctx.save_for_backward(order, partner, weight)
        kept = weight[:, None, None]
        mixed = (kept * ordered).addcmul_(1 - kept, ordered[partner]).to(x.dtype)
        return torch.empty_like(mixed).scatter_(2, order, mixed).view(x.shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        order, partner, weight = ctx.saved_tensors
        chooser = torch.empty_like(partner).scatter_(
            0, partner, torch.arange(len(partner), device=partner.device)
        )
        ordered = gradient.flatten(2).contiguous().gather(2, order)
        mixed = torch.addcmul(ordered, 1 - weight[chooser, None, None], ordered[chooser]).to(gradient.dtype)
        return torch.empty_like(mixed).scatter_(2, order, mixed).view(gradient.shape), None, None


class ClosedFormTriplet(torch.autograd.Function):
    """Mines both roles in one reduction, and keeps the differences for a short backward pass."""

    @staticmethod
    def forward(ctx: Any, embeddings: Tensor, labels: Tensor, margin: float) -> Tensor:
        x = embeddings.float()
        products = x @ x.T
        scores = torch.sub(products.diagonal(), products, alpha=2)
        negative = labels[:, None] != labels
        allowed = torch.stack([(~negative).fill_diagonal_(False), negative])
        hardness, chosen = torch.where(allowed, torch.stack([scores, -scores]), -torch.inf).max(2)
        valid = (hardness > -torch.inf).all(0)
        differences = x - x.index_select(0, chosen.flatten()).unflatten(0, chosen.shape)
        distances = torch.linalg.vector_norm(differences, dim=2).clamp_min(1e-6)
        losses = (margin + distances[0] - distances[1]).relu() * valid
        anchors = valid.sum().clamp_min(1)
        slopes = ((losses > 0) & (distances > 1e-6)) / (anchors * distances)
        slopes[1].neg_()
        ctx.save_for_backward(differences, chosen, slopes)
        return losses.sum() / anchors

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        differences, chosen, slopes = ctx.saved_tensors
        terms = differences * (gradient * slopes)[:, :, None]
        return (
            (terms[0] + terms[1]).index_add_(0, chosen.flatten(), terms.flatten(0, 1), alpha=-1),
            None,
            None,
        )


def sort_once_efdm(*arguments: object) -> Tensor:
    out: Tensor = SortOnceEfdm.apply(*arguments)  # type: ignore[no-untyped-call]
    return out


def closed_form_triplet(*arguments: object) -> Tensor:
    loss: Tensor = ClosedFormTriplet.apply(*arguments)  # type: ignore[no-untyped-call]
    return loss


@dataclass(frozen=True)
class Case:
    shape: tuple[int, ...]
    dtype: torch.dtype = torch.float32
    channels_last: bool = False
    features: str = "ReLU"

    @property
    def is_efdm(self) -> bool:
        return len(self.shape) == 4

    def __str__(self) -> str:
        words = ["efdm" if self.is_efdm else "triplet", "x".join(map(str, self.shape))]
        words += [str(self.dtype).removeprefix("torch.")]
        return " ".join(words + ["channels-last"] * self.channels_last + [self.features] * self.is_efdm)


def cases() -> Iterator[Case]:
    yield from map(Case, EFDM_PAPER_SHAPES + EFDM_OTHER_SHAPES)
    yield Case(EFDM_PAPER_SHAPES[0], features="dense")
    yield Case(EFDM_PAPER_SHAPES[0], features="tied")
    yield Case(EFDM_PAPER_SHAPES[0], channels_last=True)
    for shape in EFDM_PAPER_SHAPES[0], EFDM_PAPER_SHAPES[4]:
        yield Case(shape, torch.bfloat16)
        yield Case(shape, torch.bfloat16, channels_last=True)
    yield from map(Case, TRIPLET_PAPER_SHAPES + TRIPLET_OTHER_SHAPES)
    yield Case(TRIPLET_PAPER_SHAPES[0], torch.bfloat16)


def draw_inputs(case: Case, device: torch.device) -> tuple[tuple[Any, ...], Tensor]:
    """The arguments of the operation, and the gradient of its result."""
    torch.manual_seed(0)
    x, count = torch.randn(case.shape, device=device), case.shape[0]
    if not case.is_efdm:
        labels = torch.arange(count, device=device) // 4
        return (x.to(case.dtype).requires_grad_(), labels, 0.3), torch.ones((), device=device)
    layout = torch.channels_last if case.channels_last else torch.contiguous_format
    x = FEATURES[case.features](x).to(case.dtype, memory_format=layout).requires_grad_()
    return (x, torch.randperm(count, device=device), torch.rand(count, device=device)), torch.randn_like(x)


def versions(case: Case, device: torch.device) -> dict[str, Operation]:
    plain: dict[str, Operation]
    if case.is_efdm:
        found: dict[str, Operation] = {KERNEL: native.efdm_mix}
        plain = {"autograd": reference.efdm_mix, "own backward": sort_once_efdm}
    else:
        found = {KERNEL: native.batch_hard_triplet_loss}
        plain = {"autograd": reference.batch_hard_triplet_loss, "own backward": closed_form_triplet}
    torch.compiler.reset()  # or the shapes would exhaust the limit on recompilation
    for name, operation in plain.items():
        found[f"eager, {name}"] = operation
        found[f"compiled, {name}"] = torch.compile(operation, fullgraph=True, dynamic=False)
        if is_launch_bound(case, device):
            found[f"reduce-overhead, {name}"] = torch.compile(
                operation, fullgraph=True, dynamic=False, mode="reduce-overhead"
            )
    return found


def is_launch_bound(case: Case, device: torch.device) -> bool:
    return device.type == "cuda" and not case.is_efdm


def forward_and_backward(operation: Operation, arguments: tuple[Any, ...], upstream: Tensor) -> list[Tensor]:
    out = operation(*arguments)
    return [out.detach(), *torch.autograd.grad(out, arguments[0], upstream)]


def steps_on_new_inputs(
    operations: dict[str, Operation], case: Case, device: torch.device
) -> dict[str, Callable[[], list[Tensor]]]:
    inputs = draw_inputs(case, device)
    return {name: partial(forward_and_backward, operation, *inputs) for name, operation in operations.items()}


def check_agreement(steps: dict[str, Callable[[], list[Tensor]]]) -> None:
    expected = steps[KERNEL]()
    for name, step in steps.items():
        for got, wanted in zip(step(), expected, strict=True):
            # By norm, since two nearly equal distances may be mined in either order.
            error = (got - wanted).float().norm() / wanted.float().norm()
            if not error < 0.05:
                raise RuntimeError(f"{name} differs from the kernel by {error:.2g} of the result's norm")


def captured(step: Step) -> Step:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def seconds_per_step(step: Step, repeats: int, device: torch.device) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(repeats):
        step()
    synchronize()
    return (time.perf_counter() - start) / repeats


def race(steps: Mapping[str, Step], device: torch.device, seconds: float) -> dict[str, float]:
    """Median seconds for a step of each version, over at least three turns and about `seconds` in all."""
    repeats = {
        name: math.ceil(TURN_SECONDS / min(seconds_per_step(step, 1, device) for _ in range(2)))
        for name, step in steps.items()
    }
    turns: dict[str, list[float]] = {name: [] for name in steps}
    deadline = time.perf_counter() + seconds
    while len(turns[KERNEL]) < 3 or time.perf_counter() < deadline:
        for name, step in steps.items():
            turns[name].append(seconds_per_step(step, repeats[name], device))
    return {name: statistics.median(times) for name, times in turns.items()}


def table_row(title: str, case: Case, times: dict[str, float]) -> str:
    best = min(times.keys() - {KERNEL}, key=times.__getitem__)
    gigabytes = (4 if case.is_efdm else 3) * math.prod(case.shape) * case.dtype.itemsize / 1e9
    cells = [title, f"{times[KERNEL] * 1e3:.4g}", f"{times[best] * 1e3:.4g}", best]
    cells += [f"{times[best] / times[KERNEL]:.2f}", f"{gigabytes / times[KERNEL]:.1f}"]
    return f"| {' | '.join(cells)} |"


def measure(case: Case, device: torch.device, seconds: float) -> Iterator[str]:
    operations = versions(case, device)
    steps = steps_on_new_inputs(operations, case, device)
    check_agreement(steps)
    yield table_row(str(case), case, race(steps, device, seconds))
    if is_launch_bound(case, device):
        # A replay leaves Python out on both sides, and so shows the GPU's own time.
        steps = steps_on_new_inputs(operations, case, device)
        replays = {name: captured(step) for name, step in steps.items() if "reduce-overhead" not in name}
        yield table_row(f"{case}, CUDA graph", case, race(replays, device, seconds / 2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", type=torch.device, default="cpu", help="cpu or cuda")
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="cases whose name has any of these"
    )
    parser.add_argument("--seconds", type=float, default=2.0, help="time spent measuring each case")
    options = parser.parse_args()
    chosen = [case for case in cases() if any(text in str(case) for text in options.only)]
    if not chosen:
        parser.error("--only matches none of:\n" + "\n".join(map(str, cases())))

    warnings.simplefilter("ignore", FutureWarning)  # Inductor's, about its own code
    device = options.device
    hardware = torch.cuda.get_device_name() if device.type == "cuda" else f"{torch.get_num_threads()} threads"
    print(f"{hardware}; torch {torch.__version__}; kernels for {build_info()}\n")
    print("| Case | Kernel, ms | PyTorch, ms | Fastest PyTorch | Ratio | Kernel, GB/s |")
    print("|---|--:|--:|---|--:|--:|")
    for case in chosen:
        for row in measure(case, device, options.seconds):
            print(row, flush=True)


if __name__ == "__main__":
    main()
