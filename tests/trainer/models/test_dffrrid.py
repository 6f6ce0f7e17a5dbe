import pytest
import torch
from torch.testing import assert_close

from resight.errors import InputError
from trainer.models.dffrrid import GRANULARITIES, Branches, pairs_and_rests, stripes


@pytest.fixture
def maps():
    return torch.randn(2, 16, 24, 8)


@pytest.mark.parametrize("count", [4, 6])
def test_a_pair_and_its_rest_make_the_whole(maps, count):
    parts = stripes(maps, count)
    pairs, rests = pairs_and_rests(parts)
    assert_close(pairs + (count - 2) * rests, parts.sum(0).expand_as(parts))


def test_of_four_stripes_the_rest_is_half_the_opposite_pair(maps):
    pairs, rests = pairs_and_rests(stripes(maps, 4))
    assert_close(rests, pairs.roll(-2, 0) / 2)


@pytest.mark.parametrize("count", GRANULARITIES)
def test_the_stripes_peak_is_the_global_peak(maps, count):
    assert torch.equal(stripes(maps, count).amax(0), maps.amax((2, 3)))


def test_editing_one_band_changes_one_stripe_of_each_granularity(maps):
    branches, edited = Branches(16, 32).eval(), maps.clone()
    edited[:, :, :4] += 5
    changed = (branches(maps) != branches(edited))[13:].flatten(1).any(1)
    assert changed.nonzero()[:, 0].tolist() == [0, 2, 6]


def test_the_order_of_columns_does_not_matter(maps):
    branches = Branches(16, 8).eval()
    assert_close(branches(maps[..., torch.randperm(8)]), branches(maps))


def test_without_the_relation_a_vector_is_its_pairs_projection(maps):
    branches = Branches(16, 8).eval()
    branches.relation[1].norm.weight.data.zero_()
    pairs = torch.cat([pairs_and_rests(stripes(maps, count))[0] for count in GRANULARITIES])
    assert_close(branches(maps)[1:13], branches.pair(branches.shared(pairs)))


def test_stripes_get_no_metric_loss(untrained):
    model = untrained("dffrrid-small")
    model.features(torch.rand(2, 192, 48, 3) * 255).compared[0].sum().backward()
    assert not model.branches.stripe.norm.weight.grad.any() and model.branches.pair.norm.weight.grad.any()


def test_a_height_that_twelve_does_not_divide_is_refused(untrained):
    with pytest.raises(InputError, match="multiple of 192, not 256"):
        untrained("dffrrid-small", "model.height=256")
