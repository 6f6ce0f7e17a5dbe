"""Boxes on tensors: their regression, suppression and pooling. All of it exports with fixed shapes."""

import math

import torch
from torch import Tensor
from torchvision.ops import box_convert, nms

_MAX_GROWTH = math.log(1000 / 16)
_SUPPRESSION_ROUNDS = 24
_MOST_EXPORTED = 3840  # TensorRT's limit on a top k
_SAMPLES = 2  # along each side of a pooled cell


def offsets_to(targets: Tensor, boxes: Tensor) -> Tensor:
    """The shifts of centre and the logarithms of growth that turn `boxes` into `targets`."""
    (centres, sizes), (goals, extents) = (
        box_convert(b, "xyxy", "cxcywh").chunk(2, -1) for b in (boxes, targets)
    )
    return torch.cat([(goals - centres) / sizes, (extents / sizes).log()], -1)


def moved(boxes: Tensor, offsets: Tensor, frame: Tensor) -> Tensor:
    """The inverse of `offsets_to`, kept inside `frame` (width, height) and at least a pixel wide."""
    centres, sizes = box_convert(boxes, "xyxy", "cxcywh").chunk(2, -1)
    shift, growth = offsets.float().chunk(2, -1)
    centres, halves = centres + shift * sizes, sizes * growth.clamp(max=_MAX_GROWTH).exp() / 2
    near = (centres - halves).clamp(min=0).minimum(frame - 1)
    return torch.cat([near, (centres + halves).minimum(frame).maximum(near + 1)], -1)


def survivors(boxes: Tensor, threshold: float) -> Tensor:
    """Non-maximum suppression of B×N×4 boxes, best first: 1 for those that stay, else 0."""
    if torch.compiler.is_exporting():
        return survivors_by_products(boxes, threshold)
    kept = torch.zeros_like(boxes[..., 0])
    order = -torch.arange(boxes.shape[1], device=boxes.device, dtype=boxes.dtype)
    for row, frame in zip(kept, boxes, strict=True):
        row[nms(frame, order, threshold)] = 1
    return kept


def survivors_by_products(boxes: Tensor, threshold: float) -> Tensor:
    """The same without a loop over boxes. Each round settles one more link of every chain of overlaps."""
    left, top, right, bottom = (side[:, None] for side in (boxes / 64).unbind(-1))  # areas fit in float16
    width = (right.minimum(right.mT) - left.maximum(left.mT)).relu()
    shared = width * (bottom.minimum(bottom.mT) - top.maximum(top.mT)).relu()
    areas = (right - left) * (bottom - top)
    suppresses = (shared > threshold * (areas + areas.mT - shared)).float().triu(1)
    kept = torch.ones_like(areas)
    for _ in range(_SUPPRESSION_ROUNDS):
        kept = (1 - kept @ suppresses).relu()
    return kept[:, 0]


def best(scores: Tensor, boxes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each frame's `count` best, in order."""
    if torch.compiler.is_exporting():
        count = min(count, _MOST_EXPORTED)
    scores, places = scores.topk(min(count, scores.shape[1]))
    return scores, boxes.gather(1, places[..., None].expand(-1, -1, 4))


def roi_align(maps: Tensor, boxes: Tensor, grid: int) -> Tensor:
    """B×C×H×W and B×N×4, in the maps' cells, to BN×C×grid×grid.

    Bilinear sampling is separable, so this is two matrix products, which every device does quickly.
    """

    def weights(start: Tensor, end: Tensor, length: int) -> Tensor:
        steps = (torch.arange(grid * _SAMPLES, device=maps.device) + 0.5) / (grid * _SAMPLES)
        places = (start[..., None] + steps * (end - start)[..., None] - 0.5).clamp(0, length - 1)
        tents = (1 - (places[..., None] - torch.arange(length, device=maps.device)).abs()).relu()
        return torch.unflatten(tents, 2, (grid, _SAMPLES)).mean(3)

    _, channels, height, width = maps.shape
    left, top, right, bottom = boxes.unbind(-1)
    columns = weights(left, right, width).flatten(1, 2) @ maps.permute(0, 3, 2, 1).flatten(2)
    columns = columns.reshape(-1, grid, height, channels).transpose(1, 2).flatten(2)
    cells = weights(top, bottom, height).flatten(0, 1) @ columns
    return torch.unflatten(cells, 2, (grid, channels)).permute(0, 3, 1, 2)
