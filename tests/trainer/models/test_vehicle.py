import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from trainer.losses.metric import tuplet_loss
from trainer.models.vehicle import (
    DualAttention,
    EfdMix,
    OverParameterisedConv,
    fold_convolutions,
    orthogonality_penalty,
)


def test_new_dual_attention_is_the_identity_and_its_weights_sum_to_one():
    attend, maps = DualAttention(32), torch.randn(2, 32, 6, 4) / 3
    assert torch.equal(attend(maps), maps)
    positions, channels = attend.weights(maps)
    assert_close((positions.sum(-1), channels.sum(-1)), (torch.ones(2, 1), torch.ones(2, 32)))
    attend.beta.data.fill_(0.5)
    assert_close(attend(maps), maps + 0.5 * (channels @ maps.flatten(2)).view_as(maps))


def test_a_do_conv_is_two_layers_that_fold_into_one():
    layer, maps = OverParameterisedConv(3, 5), torch.randn(2, 3, 6, 4)
    assert torch.equal(layer.kernel(), layer.weight)
    layer.depthwise.data.normal_()
    patches = functional.unfold(maps, 3, padding=1).unflatten(1, (3, 9))
    mixed = torch.einsum("bimp,ims->bisp", patches, layer.depthwise + torch.eye(9))
    expected = torch.einsum("bisp,ois->bop", mixed, layer.weight.flatten(2)).view(2, 5, 6, 4)
    model = torch.nn.Sequential(layer)
    assert_close(model(maps), expected)
    fold_convolutions(model)
    assert type(model[0]) is torch.nn.Conv2d
    assert_close(model(maps), expected)


def test_tuplet_ignores_length_and_grows_as_a_negative_approaches():
    def loss(angle, lengths=1):
        angles = torch.tensor([0, 0.5, angle])
        return tuplet_loss(torch.stack([angles.cos(), angles.sin()], 1) * lengths, torch.tensor([0, 0, 1]))

    assert_close(loss(0.9, torch.tensor([[2], [0.1], [7]])), loss(0.9))
    assert loss(1.2) < loss(0.9) < loss(0.6)


def test_tuplet_at_the_slack_with_orthogonal_negatives():
    vectors = torch.eye(5)
    vectors[1, :2] = torch.tensor([math.cos(0.2), math.sin(0.2)])
    loss = tuplet_loss(vectors, torch.tensor([0, 0, 1, 2, 3]), scale=2)
    assert loss == pytest.approx(math.log(1 + 3 * math.exp(-2)), rel=1e-5)


def test_tuplet_has_a_finite_gradient_for_a_repeated_picture():
    vectors = torch.randn(2, 8).repeat(2, 1).requires_grad_()
    tuplet_loss(vectors, torch.tensor([0, 1, 0, 1])).backward()
    assert vectors.grad.isfinite().all()


@pytest.mark.parametrize("shape", [(2, 4, 9), (2, 9, 4)])
def test_the_orthogonality_penalty_is_the_spread_of_eigenvalues(shape):
    rows = torch.randn(shape)
    values = torch.linalg.eigvalsh(rows @ rows.mT)
    spread = (values[:, -1] - values[:, 0]).mean()
    for scale in (1, 3):
        assert_close(
            orthogonality_penalty(scale * rows, iterations=500), scale**2 * spread, rtol=1e-3, atol=0
        )
    assert orthogonality_penalty(torch.linalg.qr(torch.randn(1, 9, 4)).Q.mT, iterations=50) < 1e-5


def test_efdmix_acts_only_in_training():
    mix, maps = EfdMix(1), torch.randn(16, 2, 4, 4)
    assert not torch.equal(mix(maps), maps)
    assert mix.eval()(maps) is maps


def test_a_descriptor_has_length_two_whatever_its_batch(untrained):
    model, pictures = untrained("vehicle-small"), torch.rand(3, 96, 96, 3) * 255
    assert_close(model(pictures).norm(dim=1), torch.full((3,), 2.0))
    assert_close(model(pictures[:1]), model(pictures)[:1])
