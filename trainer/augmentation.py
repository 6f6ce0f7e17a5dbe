"""Random changes to a whole batch at once, on the device that trains."""

import torch
from torch import Tensor
from torch.nn import functional

from trainer.recipe import Augmentation

_NEUTRAL = 114.0  # grey, for pixels that are erased or shifted in


def augment(pictures: Tensor, strength: Augmentation) -> Tensor:
    """B×H×W×3 in 0–255, to the same as floats."""
    planes = pictures.permute(0, 3, 1, 2).float()
    if strength.colour:
        planes = _recolour(planes, strength.colour)
    planes = _reframe(planes, strength.shift, strength.zoom)
    if strength.patch:
        others = planes[torch.randperm(len(planes), device=planes.device)]
        planes = _cover(planes, others, strength.patch)
    if strength.erase:
        planes = _cover(planes, _NEUTRAL + 58 * torch.randn_like(planes[0]), strength.erase)
    return planes.permute(0, 2, 3, 1).contiguous()


def _uniform(planes: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return planes.new_empty(len(planes), *shape).uniform_(low, high)


def _recolour(planes: Tensor, amount: float) -> Tensor:
    brightness, contrast, saturation = _uniform(planes, 1 - amount, 1 + amount, 3, 1, 1, 1).unbind(1)
    white_balance = _uniform(planes, 1 - amount / 3, 1 + amount / 3, 3, 1, 1)
    planes = planes.mean(1, keepdim=True).lerp(planes, saturation)
    planes = planes.mean((1, 2, 3), keepdim=True).lerp(planes, contrast)
    return (planes * brightness * white_balance).clamp(0, 255)


def _reframe(planes: Tensor, shift: float, zoom: float) -> Tensor:
    scale = _uniform(planes, 1 - zoom, 1 + zoom, 2)
    scale[:, 0] *= torch.where(_uniform(planes, 0, 1) < 0.5, -1, 1)  # mirror half of them
    offset = _uniform(planes, -2 * shift, 2 * shift, 2, 1)  # the grid spans −1 to 1
    # Not `affine_grid`: autocast would run its product in 16 bits, and move pixels.
    rows, columns = (torch.linspace(1 / n - 1, 1 - 1 / n, n, device=planes.device) for n in planes.shape[2:])
    x, y = (scale[:, axis, None] * line + offset[:, axis] for axis, line in enumerate((columns, rows)))
    grid = torch.stack(torch.broadcast_tensors(x[:, None], y[:, :, None]), -1)
    return functional.grid_sample(planes - _NEUTRAL, grid, align_corners=False) + _NEUTRAL


def _cover(planes: Tensor, filling: Tensor, share: float) -> Tensor:
    """Replaces a random rectangle in this share of the pictures."""
    extent = _uniform(planes, 0.15, 0.65, 2, 1)
    start = _uniform(planes, 0, 1, 2, 1) * (1 - extent)
    spans = []
    for axis, length in enumerate(planes.shape[2:]):
        position = torch.linspace(0, 1, length, device=planes.device)
        spans.append((position >= start[:, axis]) & (position <= (start + extent)[:, axis]))
    covered = spans[0][:, :, None] & spans[1][:, None, :] & (_uniform(planes, 0, 1, 1, 1) < share)
    return torch.where(covered[:, None], filling, planes)
