import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from trainer.losses.identity import cross_entropies
from trainer.losses.metric import centre_loss
from trainer.models.csda import FullPixelSpatialAttention, HybridPoolingChannelAttention, InstanceBatchNorm


def test_channel_attention_is_one_gain_per_channel_between_one_and_three():
    attend, maps = HybridPoolingChannelAttention(32), torch.rand(3, 32, 6, 4) + 0.1
    gain = attend(maps) / maps
    assert_close(gain, gain[:, :, :1, :1].expand_as(gain))
    assert 1 <= gain.min() < gain.max() <= 3
    for parameter in attend.parameters():
        parameter.data.zero_()
    assert torch.equal(attend(maps), 2 * maps)


def test_channel_attention_commutes_with_moving_positions():
    attend, maps, order = HybridPoolingChannelAttention(32), torch.randn(3, 32, 24, 1), torch.randperm(24)
    assert_close(attend(maps[:, :, order]), attend(maps)[:, :, order])


def test_spatial_attention_only_shrinks_and_is_the_papers_formula():
    attend, maps = FullPixelSpatialAttention(32), torch.randn(3, 32, 7, 4)
    result = attend(maps)
    assert (result * maps >= 0).all() and (result.abs() <= maps.abs()).all()
    spatial = functional.interpolate(attend.spatial(maps.mean(1, True)), (7, 4), mode="bilinear")
    product = attend.channel(maps.mean((2, 3)))[:, :, None, None] * spatial
    mixed = functional.conv2d(product, attend.mix.weight[:, :, None, None], attend.mix.bias)
    assert_close(result, maps * mixed.sigmoid())
    for parameter in attend.mix.parameters():
        parameter.data.zero_()
    assert torch.equal(attend(maps), maps / 2)


def test_ibn_normalises_half_by_picture_and_keeps_the_trained_half():
    trained, maps = torch.nn.BatchNorm2d(8), torch.randn(3, 8, 6, 4) * 3 + 1
    trained(maps)
    result = InstanceBatchNorm(trained).eval()(maps)
    assert_close(result[:, :4], functional.instance_norm(maps[:, :4]))
    assert_close(result[:, 4:], trained.eval()(maps)[:, 4:])


def test_smoothed_cross_entropy():
    logits, labels = torch.randn(3, 5, 7), torch.randint(7, (5,))
    assert cross_entropies(torch.ones(1, 5, 7), labels, 0.1)[1] == pytest.approx(math.log(7))
    for smoothing in (0.0, 0.1):
        expected = [
            sum(functional.cross_entropy(h, labels, label_smoothing=s) for h in logits)
            for s in (0, smoothing)
        ]
        assert_close(list(cross_entropies(logits, labels, smoothing)), expected)


def test_the_centre_loss_pulls_only_present_centres():
    vectors, centres = (torch.randn(4, 6, requires_grad=True) for _ in range(2))
    labels = torch.tensor([0, 0, 2, 2])
    centre_loss(vectors, labels, centres).backward()
    assert_close(vectors.grad, 2 * (vectors - centres[labels]) / 4)
    assert centres.grad.any(1).tolist() == [True, False, True, False]
