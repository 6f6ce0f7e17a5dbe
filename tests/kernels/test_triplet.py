import math

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from resight_kernels import reference
from resight_kernels.torch import batch_hard_triplet_loss


def value_and_gradient(function, x, labels, margin=0.3):
    x = x.detach().requires_grad_()
    loss = function(x, labels, margin)
    return loss.detach(), torch.autograd.grad(loss * 3, x)[0]


def assert_matches_definition(x, labels, margin=0.3):
    loss, gradient = value_and_gradient(batch_hard_triplet_loss, x, labels, margin)
    expected = value_and_gradient(reference.batch_hard_triplet_loss, x.double(), labels, margin)
    assert_close(loss, expected[0].float(), rtol=1e-5, atol=2e-5)
    assert_close(gradient, expected[1].to(x.dtype), rtol=4 * torch.finfo(x.dtype).eps, atol=1e-6)
    return loss, gradient


def spread_out(count, width):
    """Points of few degrees of freedom, whose distances rarely come within rounding of each other."""
    return torch.randn(count, 3) @ torch.randn(3, width) / math.sqrt(width)


@pytest.mark.parametrize(
    ("count", "width"),
    [
        (3, 1),
        (5, 3),
        (31, 33),
        (33, 31),
        (64, 2048),
        (96, 3328),
        (64, 4609),
        (129, 20),
        (257, 17),
        (1024, 64),
    ],
)
def test_matches_the_definition(device, dtype, count, width):
    labels = torch.randperm(count) % max(2, count // 4) * (1 << 40) - 7
    loss, _ = assert_matches_definition(spread_out(count, width).to(device, dtype), labels.to(device), 2.0)
    assert loss > 0


def test_a_worked_example_with_ties_and_an_invalid_anchor(device):
    x = torch.tensor([[0.0], [2.0], [-2.0], [1.0], [-1.0], [50.0], [51.0]], device=device)
    labels = torch.tensor([0, 0, 0, 1, 2, 3, 3], device=device)
    loss, gradient = assert_matches_definition(x, labels, margin=0.5)
    # Anchor 0 has two positives at 2 and two negatives at 1, and takes rows 1 and 3. Rows 3 and 4 are no
    # anchors; rows 5 and 6 count towards the mean with zero loss.
    assert loss.item() == pytest.approx((1.5 + 3.5 + 3.5) / 5)
    assert (gradient.flatten() * 5 / 3).tolist() == pytest.approx([0, 2, -1, 0, -1, 0, 0], abs=1e-6)


@pytest.mark.parametrize("count", [70, 300])
def test_ties_go_to_the_lowest_index_across_tiles(device, count):
    x = torch.randint(-1, 2, (count, 4)).float()  # exact arithmetic, and many repeated rows
    assert_matches_definition(x.to(device), torch.randint(5, (count,)).to(device))


def test_one_row_can_be_every_anchors_negative(device):
    x = torch.nn.functional.normalize(torch.randn(600, 128))
    x[7] = 0
    labels = torch.arange(600) // 2
    labels[7] = -1
    _, gradient = assert_matches_definition(x.to(device), labels.to(device))
    assert gradient[7].norm() > 0


def test_close_rows_far_from_the_origin(device):
    x = 100 + spread_out(32, 512) / 100
    assert_matches_definition(x.to(device), torch.arange(32, device=device) // 4)


def test_the_gradient_agrees_with_finite_differences(device):
    x, labels = torch.randn(12, 5, device=device), torch.arange(12, device=device) % 3
    _, gradient = value_and_gradient(batch_hard_triplet_loss, x, labels)
    steps = 1e-6 * torch.eye(x.numel(), dtype=torch.float64, device=device).view(-1, *x.shape)
    loss = reference.batch_hard_triplet_loss
    slopes = torch.stack([(loss(x + step, labels) - loss(x - step, labels)) / 2e-6 for step in steps])
    assert_close(gradient, 3 * slopes.view_as(x).float())


@settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
@given(
    labels=st.lists(st.integers(-2, 5), min_size=1, max_size=70),
    width=st.integers(1, 70),
    margin=st.floats(0, 2),
)
def test_properties(device, labels, width, margin):
    labels = torch.tensor(labels, device=device)
    x = spread_out(len(labels), width).to(device)
    loss, gradient = assert_matches_definition(x, labels, margin)
    rotation = torch.linalg.qr(torch.randn(width, width)).Q.to(device)
    shuffle = torch.randperm(len(labels)).to(device)

    assert_close(batch_hard_triplet_loss(x + torch.randn(width).to(device), labels, margin), loss)
    assert_close(batch_hard_triplet_loss(x @ rotation, labels, margin), loss)
    assert_close(batch_hard_triplet_loss(x[shuffle], labels[shuffle], margin), loss)
    assert gradient.sum(0).abs().max() < 1e-5


@pytest.mark.parametrize("width", [0, 40])
def test_identical_embeddings_give_the_margin_and_no_gradient(device, width):
    x = torch.randn(width, device=device).expand(8, width)
    loss, gradient = value_and_gradient(batch_hard_triplet_loss, x, torch.arange(8, device=device) // 2)
    assert loss.item() == pytest.approx(0.3)
    assert not gradient.any()


@pytest.mark.parametrize("labels", [[], [4], [4, 4, 4], [1, 2, 3]], ids=["empty", "one", "same", "distinct"])
def test_no_valid_anchor_gives_zeros(device, labels):
    x = torch.randn(len(labels), 8, device=device)
    loss, gradient = assert_matches_definition(x, torch.tensor(labels, dtype=torch.int64, device=device))
    assert loss == 0
    assert not gradient.any()


@pytest.mark.parametrize("poison", [math.nan, math.inf, -math.inf])
def test_a_value_that_is_not_finite_reaches_the_loss_and_the_gradient(device, dtype, poison):
    x, labels = torch.randn(12, 9).to(device, dtype), torch.arange(12, device=device) // 3
    x[5, 2] = poison
    for function in batch_hard_triplet_loss, reference.batch_hard_triplet_loss:
        loss, gradient = value_and_gradient(function, x, labels)
        assert loss.isnan()
        assert gradient.isnan().any()


def test_views_with_gaps_or_off_alignment(device, dtype):
    x, labels = spread_out(16, 24).to(device, dtype), torch.arange(32, device=device)[::2] // 8
    assert_matches_definition(x.T.contiguous().T, labels.int())
    assert_matches_definition(torch.cat([x[0, :1], x.flatten()])[1:].view_as(x), labels)


@pytest.mark.parametrize(
    ("name", "spoil", "error", "message"),
    [
        ("embeddings", lambda x: x[0], ValueError, r"embeddings must have shape \(B, D\), not \(5,\)"),
        ("embeddings", lambda x: x.double(), TypeError, "float32, float16 or bfloat16, not float64"),
        ("labels", lambda y: y[:3], ValueError, r"labels must have shape \(4,\), not \(3,\)"),
        ("labels", lambda y: y[:, None], ValueError, r"not \(4, 1\)"),
        ("labels", lambda y: y.float(), TypeError, "labels must be int64, not float32"),
    ],
)
def test_wrong_arguments(device, name, spoil, error, message):
    arguments = {"embeddings": torch.randn(4, 5, device=device), "labels": torch.arange(4, device=device)}
    with pytest.raises(error, match=message):
        batch_hard_triplet_loss(**arguments | {name: spoil(arguments[name])})
