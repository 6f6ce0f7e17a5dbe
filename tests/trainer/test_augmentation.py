import pytest
import torch
from torch.nn import functional

from trainer import foreground
from trainer.augmentation import Augmenter
from trainer.recipe import Augmentation


def figures(count=64):
    """A red figure of varying width and place, on blue."""
    pictures = torch.tensor([40.0, 60, 200]).repeat(count, 56, 24, 1)
    for number, picture in enumerate(pictures):
        picture[4:52, 4 + 4 * (number % 2) : 16 + 4 * (number // 2 % 2)] = torch.tensor([200.0, 60, 40])
    return pictures


@pytest.mark.parametrize("name", [name for name in Augmentation.__struct_fields__ if name != "background"])
def test_each_change_does_something_and_the_seed_decides_what(name):
    def changed(**strength):
        torch.manual_seed(1)
        return Augmenter(Augmentation(**strength))(figures())

    result = changed(**{name: 0.5})
    assert result.isfinite().all()
    assert torch.equal(result, changed(**{name: 0.5}))
    unchanged = [((result - same).abs().amax((1, 2, 3)) < 1) for same in (figures(), figures().flip(2))]
    assert (unchanged[0] | unchanged[1]).float().mean() < 0.8


def test_a_background_is_replaced_and_its_subject_is_kept(monkeypatch):
    class PatchColours(torch.nn.Module):
        def __init__(self, _):
            super().__init__()
            self.neck = torch.nn.BatchNorm1d(1)

        def tokens(self, pictures):
            return functional.avg_pool2d(pictures.permute(0, 3, 1, 2), 14).flatten(2).mT

    monkeypatch.setattr(foreground, "TransformerEmbedder", PatchColours)
    difference = (Augmenter(Augmentation(background=1))(figures()) - figures()).abs()
    assert difference[:, 10:46, 10:14].max() < 2
    assert difference[:, :, 0].mean() > 30
