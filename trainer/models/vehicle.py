"""The vehicle net: a wide ResNet with EFDMix and dual attention, beside a two-level feature pyramid."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight_kernels.torch import efdm_mix
from trainer import recipe
from trainer.models.backbones import ResNet, band_means, projection, require_multiple
from trainer.models.embedder import Embedder, Features, bn_neck

_BANDS = 3


class EfdMix(nn.Module):
    """In training, gives each picture some of another's style."""

    def __init__(self, chance: float) -> None:
        super().__init__()
        self.chance = chance

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training or torch.rand(()) >= self.chance:
            return maps
        kept = torch.distributions.Beta(0.1, 0.1).sample((len(maps),))
        return efdm_mix(maps, torch.randperm(len(maps), device=maps.device), kept.to(maps.device))


def _separable(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, kernel, padding=kernel // 2, groups=inputs, bias=False),
        nn.Conv2d(inputs, outputs, 1),
    )


class DualAttention(nn.Module):
    """DAM: a global context added everywhere, and channels mixed by their likeness. It starts as nothing."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = max(2, channels // 16)
        self.key = _separable(channels, 1, 3)
        self.context = nn.Sequential(
            _separable(channels, hidden, 1),
            nn.GroupNorm(1, hidden),
            nn.GELU(),
            _separable(hidden, channels, 1),
        )
        for parameter in self.context.get_submodule("3.1").parameters():
            nn.init.zeros_(parameter)
        self.beta = nn.Parameter(torch.zeros(1))

    def weights(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Of positions, B×1×HW, and of channels, B×C×C."""
        rows = maps.flatten(2).float()
        with torch.autocast(maps.device.type, enabled=False):  # the products reach thousands
            channels = (rows @ rows.mT).softmax(-1)
        return self.key(maps).flatten(2).softmax(-1), channels

    def forward(self, maps: Tensor) -> Tensor:
        positions, channels = self.weights(maps)
        columns = maps.flatten(2).mT
        context: Tensor = self.context((positions @ columns).mT[..., None])
        return maps + context + (columns @ (self.beta * channels.mT)).mT.reshape(maps.shape)


class OverParameterisedConv(nn.Conv2d):
    """A 3×3 DO-Conv: each input channel's nine taps pass through a learned 9×9 matrix."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)
        self.depthwise = nn.Parameter(torch.zeros(inputs, 9, 9))

    def kernel(self) -> Tensor:
        change = torch.einsum("ims,ois->oim", self.depthwise, self.weight.flatten(2))
        return self.weight + change.reshape(self.weight.shape)

    def forward(self, maps: Tensor) -> Tensor:
        return functional.conv2d(maps, self.kernel(), padding=1)


@torch.no_grad()
def fold_convolutions(model: nn.Module) -> None:
    """Replaces each DO-Conv by the plain convolution that it equals."""
    for name, module in list(model.named_modules()):
        if isinstance(module, OverParameterisedConv):
            plain = nn.Conv2d(module.in_channels, module.out_channels, 3, padding=1, bias=False)
            plain.weight = nn.Parameter(module.kernel())
            model.set_submodule(name, plain)


def _dbl(convolution: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.LeakyReLU(0.1))


class Pyramid(nn.Module):
    """DBL-BiFPN: down from the coarse level to the fine one, and back up."""

    def __init__(self, fine: int, coarse: int, width: int) -> None:
        super().__init__()
        self.fine, self.coarse = (_dbl(nn.Conv2d(inputs, width, 1, bias=False)) for inputs in (fine, coarse))
        self.attention = DualAttention(width)
        self.blocks = nn.ModuleList(_dbl(OverParameterisedConv(width, width)) for _ in range(4))
        self.fine_shortcut, self.coarse_shortcut = projection(width, width), projection(width, width)
        self.widen = projection(width, coarse)

    def forward(self, fine: Tensor, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """The fused map, and the two inner maps that should be orthogonal."""
        fine, coarse = self.fine(fine), self.coarse(coarse)
        attended, top = self.attention(fine), self.blocks[0](coarse)
        down = self.blocks[2](self.blocks[1](attended + functional.interpolate(top, scale_factor=2)))
        up = self.blocks[3](top + functional.max_pool2d(down + self.fine_shortcut(fine), 2))
        inner = torch.cat([coarse, functional.max_pool2d(attended, 2)], 1)
        return self.widen(up + self.coarse_shortcut(coarse)), inner


def orthogonality_penalty(rows: Tensor, *, iterations: int = 1) -> Tensor:
    """COR: the mean spread of the eigenvalues of ZZᵀ for B×C×M rows Z, by power iteration."""

    def gram(vectors: Tensor) -> Tensor:
        return rows @ (rows.mT @ vectors)

    def strongest(shift: Tensor) -> Tensor:
        """The magnitude of the strongest eigenvalue of ZZᵀ − shift."""
        vectors = torch.randn_like(rows[:, :, :1])
        for _ in range(iterations):
            vectors = functional.normalize(gram(vectors) - shift * vectors, dim=1)
        return (gram(vectors) - shift * vectors).square().sum(1, keepdim=True).clamp(min=1e-24).sqrt()

    rows = rows.float()
    with torch.autocast(rows.device.type, enabled=False):
        largest = strongest(rows.new_zeros(()))
        # With more rows than columns, the smallest eigenvalue is zero.
        return (largest if rows.shape[1] > rows.shape[2] else strongest(largest)).mean()


class VehicleNet(Embedder):
    backbone: ResNet

    def __init__(self, architecture: recipe.Vehicle) -> None:
        super().__init__(architecture)
        require_multiple("height", architecture.height, 16 * _BANDS)
        require_multiple("width", architecture.width, 16)
        self.backbone = ResNet(architecture, last_stride=architecture.last_stride)
        _, fine, coarse, last = self.backbone.channels
        width = architecture.pyramid_channels
        self.mix = EfdMix(architecture.mix_chance)
        self.attention = DualAttention(fine)
        self.pyramid = Pyramid(fine, coarse, width)
        self.neck = bn_neck(last)
        self.reduce = nn.Sequential(nn.Linear(coarse, width, bias=False), nn.BatchNorm1d(width), nn.ReLU())
        self.classified_shapes, self.compared_width = [(1, last), (_BANDS, width)], last + _BANDS * coarse

    def _pooled(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, second, third, fourth = self.backbone.stages
        fine = self.mix(second(self.mix(first(self.backbone.stem(pictures)))))
        coarse = third(self.attention(fine))
        fused, inner = self.pyramid(fine, coarse)
        return fourth(coarse).mean((2, 3)).float(), band_means(fused, _BANDS).float(), inner

    def features(self, pictures: Tensor) -> Features:
        whole, bands, inner = self._pooled(pictures)
        parts = self.reduce(bands.flatten(0, 1)).unflatten(0, (_BANDS, -1))
        penalties = {"orthogonality": orthogonality_penalty(inner.flatten(2))}
        return Features([self.neck(whole)[None], parts], [_side_by_side(whole, bands)], penalties)

    def forward(self, pictures: Tensor) -> Tensor:
        whole, bands, _ = self._pooled(pictures)
        return _side_by_side(self.neck(whole), bands)


def _side_by_side(whole: Tensor, bands: Tensor) -> Tensor:
    return torch.cat([functional.normalize(vectors, dim=1) for vectors in (whole, *bands.unbind())], 1)
