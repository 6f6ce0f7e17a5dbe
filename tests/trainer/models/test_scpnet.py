import pytest
import torch
from torch.testing import assert_close

from trainer.models.scpnet import alignment_loss


@pytest.fixture
def model(untrained):
    model = untrained("scpnet-small")
    model.widen[1].running_mean.normal_()
    model.backbone = torch.nn.Identity()  # so that a test supplies the maps
    return model


@pytest.fixture
def maps():
    return torch.randn(3, 512, 8, 4, requires_grad=True)


def test_alignment_moves_the_groups_and_not_the_targets(model, maps):
    groups, targets = torch.randn(4, 3, 512, requires_grad=True), model.targets(maps)
    alignment_loss(groups, targets).backward()
    assert maps.grad is None
    assert_close(groups.grad, 2 * (groups - targets) / (512 * 3))


def test_the_targets_average_to_the_whole_and_follow_a_vertical_flip(model, maps):
    assert_close(model.targets(maps).mean(0), maps.mean((2, 3)))
    assert_close(model.targets(maps.flip(2)), model.targets(maps).flip(0))


def test_pooling_first_changes_nothing_nor_does_shuffling(model, maps):
    assert_close(model(maps), torch.cat(model.features(maps).compared, 1))
    assert_close(model(maps.flatten(2)[..., torch.randperm(32)].view_as(maps)), model(maps))


def test_squared_distance_is_the_sum_over_groups(model, maps):
    by_group = sum(torch.pdist(group).square() for group in model.features(maps).compared)
    assert_close(torch.pdist(model(maps)).square(), by_group)


def test_narrower_groups_have_narrower_targets(untrained):
    features = untrained("scpnet-small", "model.narrowing=4").features(torch.rand(2, 128, 64, 3))
    assert [group.shape for group in features.compared] == [(2, 128)] * 4
    assert features.penalties["alignment"] > 0
