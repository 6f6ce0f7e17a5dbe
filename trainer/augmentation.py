"""Random changes to a whole batch at once, on the device that trains."""

import torch
from torch import Tensor
from torch.nn import functional

from resight.likeness import LUMA
from trainer.foreground import Foreground
from trainer.recipe import Augmentation

_NEUTRAL = 114.0  # grey, for pixels that are erased or shifted in
_TEXTURE_CELLS = ((3, 2), (24, 2), (2, 12), (12, 6), (96, 40))  # patches, bars both ways, and grain


class Augmenter:
    def __init__(self, strength: Augmentation) -> None:
        self._strength = strength
        self._foreground = Foreground() if strength.background else None

    @torch.no_grad()
    def __call__(self, pictures: Tensor) -> Tensor:
        """B×H×W×3 in 0–255, to the same as floats."""
        strength, planes = self._strength, pictures.permute(0, 3, 1, 2).float()
        if self._foreground:
            chosen = torch.randperm(len(planes), device=planes.device)
            chosen = chosen[: max(2, round(strength.background * len(planes)))]
            own = planes[chosen]
            planes[chosen] = _texture(own).lerp(own, self._foreground(own))
        if strength.light:
            planes = _relight(planes, strength.light)
        if strength.colour:
            planes = _recolour(planes, strength.colour)
        if strength.grey:
            luma = torch.stack([weight * planes[:, n, None] for n, weight in enumerate(LUMA)]).sum(0)
            planes = torch.where(_uniform(planes, 0, 1, 1, 1, 1) < strength.grey, luma, planes)
        planes = _reframe(planes, strength)
        if strength.focus:
            planes = _refocus(planes, strength.focus)
        if strength.patch:
            others = planes[torch.randperm(len(planes), device=planes.device)]
            planes = _cover(planes, others, strength.patch)
        if strength.erase:
            planes = _cover(planes, _NEUTRAL + 58 * torch.randn_like(planes[0]), strength.erase)
        return planes.permute(0, 2, 3, 1).contiguous()


def _uniform(planes: Tensor, low: float, high: float, *shape: int) -> Tensor:
    return planes.new_empty(len(planes), *shape).uniform_(low, high)


def _texture(planes: Tensor) -> Tensor:
    """Stands in for walls, railings and paving: layers of noise, some with hard edges."""
    texture = _uniform(planes, 40, 200, 1, 1, 1) + _uniform(planes, -20, 20, 3, 1, 1)
    for cells in _TEXTURE_CELLS:
        noise = functional.interpolate(_uniform(planes, -1, 1, 1, *cells), planes.shape[2:], mode="bilinear")
        edged = (noise * _uniform(planes, 0, 3, 1, 1, 1).exp()).tanh()
        contrast = 70 * _uniform(planes, 0, 1, 1, 1, 1).square()
        texture = texture + edged * contrast * _uniform(planes, 0.7, 1.3, 3, 1, 1)
    return texture.clamp(0, 255)


def _relight(planes: Tensor, amount: float) -> Tensor:
    """Another camera's tone curve, and light that falls unevenly."""
    uneven = functional.interpolate(_uniform(planes, -1, 1, 1, 3, 2), planes.shape[2:], mode="bilinear")
    gamma = _uniform(planes, -amount, amount, 1, 1, 1).exp()
    return (_NEUTRAL * (planes / _NEUTRAL) ** gamma * (amount * uneven).exp()).clamp(0, 255)


def _recolour(planes: Tensor, amount: float) -> Tensor:
    brightness, contrast, saturation = _uniform(planes, 1 - amount, 1 + amount, 3, 1, 1, 1).unbind(1)
    white_balance = _uniform(planes, 1 - amount / 3, 1 + amount / 3, 3, 1, 1)
    planes = planes.mean(1, keepdim=True).lerp(planes, saturation)
    planes = planes.mean((1, 2, 3), keepdim=True).lerp(planes, contrast)
    return (planes * brightness * white_balance).clamp(0, 255)


def _refocus(planes: Tensor, share: float) -> Tensor:
    """From blurred to oversharpened, with a sensor's noise."""
    blurred = functional.avg_pool2d(planes, 5, 1, 2, count_include_pad=False)
    grain = _uniform(planes, 0, 6, 1, 1, 1) * torch.randn_like(planes[:, :1])
    changed = blurred.lerp(planes, 3 * _uniform(planes, 0, 1, 1, 1, 1)) + grain
    return torch.where(_uniform(planes, 0, 1, 1, 1, 1) < share, changed.clamp(0, 255), planes)


def _reframe(planes: Tensor, strength: Augmentation) -> Tensor:
    scale = _uniform(planes, 1 - strength.zoom, 1 + strength.zoom, 2)
    scale[:, 0] *= torch.where(_uniform(planes, 0, 1) < 0.5, -1, 1)  # mirror half of them
    offset = _uniform(planes, -2 * strength.shift, 2 * strength.shift, 2, 1)  # the grid spans −1 to 1
    # Not `affine_grid`: autocast would run its product in 16 bits, and move pixels.
    rows, columns = (torch.linspace(1 / n - 1, 1 - 1 / n, n, device=planes.device) for n in planes.shape[2:])
    if strength.tilt:  # seen from above, heads are large and legs short
        rows = rows + _uniform(planes, -strength.tilt, strength.tilt / 2, 1) * (1 - rows.square())
    if strength.upper_body:
        kept = torch.where(_uniform(planes, 0, 1, 1) < strength.upper_body, _uniform(planes, 0.4, 0.8, 1), 1)
        rows = (rows + 1) * kept - 1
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
