import math

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from resight_kernels import reference
from resight_kernels.torch import check_partners, efdm_mix

layouts = pytest.mark.parametrize(
    "layout", [torch.contiguous_format, torch.channels_last], ids=["nchw", "nhwc"]
)


def draw_mixing(images, device):
    return torch.randperm(images).to(device), torch.rand(images).to(device)


def value_and_gradient(function, x, partner, weight, upstream):
    x = x.detach().requires_grad_()
    out = function(x, partner, weight)
    return out.detach(), torch.autograd.grad(out, x, upstream)[0]


def assert_matches_definition(x, upstream=None):
    """The oracle runs on the CPU, where torch's sort treats -0 and NaN of either sign as specified."""
    arguments = x, *draw_mixing(len(x), x.device), torch.randn_like(x) if upstream is None else upstream
    got = value_and_gradient(efdm_mix, *arguments)
    expected = value_and_gradient(reference.efdm_mix, *(argument.cpu() for argument in arguments))
    assert_close(got, expected, equal_nan=True, check_device=False)
    return got


@layouts
@pytest.mark.parametrize(
    "shape",
    [
        (1, 1, 1, 1),
        (3, 5, 1, 1),
        (4, 3, 31, 1),
        (4, 33, 3, 11),
        (5, 72, 7, 7),
        (300, 2, 2, 2),
        (3, 16, 16, 24),
        (3, 8, 32, 16),
        (3, 16, 48, 24),
        (3, 16, 96, 32),
        (3, 4, 64, 64),
        (3, 8, 11, 419),
    ],
    ids=str,
)
def test_matches_the_definition(device, dtype, layout, shape):
    x = (torch.randn(shape) * (torch.rand(shape) < 0.7)).to(device, dtype, memory_format=layout)
    out, gradient = assert_matches_definition(x)
    assert out.is_contiguous(memory_format=layout)
    assert gradient.is_contiguous(memory_format=layout)


@layouts
@pytest.mark.parametrize("length", [6400, 6401, 12800, 12801, 65535, 65536, 65537])
def test_rows_at_the_limits_of_shared_memory_and_of_16_bit_ranks(device, dtype, layout, length):
    assert_matches_definition(torch.randn(3, 2, length, 1).to(device, dtype, memory_format=layout))


def test_the_definition_is_the_papers_expression():
    def paper(x, partner, weight):
        rows = x.flatten(2)
        ordered, order = rows.sort(dim=2, stable=True)
        matched = ordered[partner].gather(2, order.argsort(2))
        return (rows + (1 - weight[:, None, None]) * (matched - rows.detach())).view_as(x)

    x = torch.randn(5, 3, 4, 6, dtype=torch.float64).relu()
    partner, weight = draw_mixing(5, "cpu")
    arguments = x, partner, weight.double(), torch.randn_like(x)
    assert_close(value_and_gradient(reference.efdm_mix, *arguments), value_and_gradient(paper, *arguments))


def test_ties_keep_their_order_with_zeros_equal_and_nan_last(device, dtype):
    row = [math.nan, 0.0, math.inf, -0.0, -math.nan, 2.0, -math.inf, 0.0, 2.0, -1.0]
    x = torch.tensor([row, row]).view(2, 1, 2, 5).to(device, dtype)
    upstream = torch.stack([torch.zeros(10), torch.arange(10.0)]).view_as(x).to(x)
    x[1] = upstream[1]
    # Image 1 is in rank order and its gradient is its ranks, so image 0 receives its own ranks.
    partner, weight = torch.tensor([1, 0], device=device), torch.zeros(2, device=device)
    _, gradient = value_and_gradient(efdm_mix, x, partner, weight, upstream)
    assert gradient[0].flatten().tolist() == [8, 2, 7, 3, 9, 5, 0, 4, 6, 1]


@pytest.mark.parametrize("length", [33, 700, 13001])
def test_special_values(device, dtype, length):
    info = torch.finfo(dtype)
    specials = torch.tensor([0.0, math.inf, math.nan, info.tiny / 4, info.tiny, info.max / 2, 1.0])
    choices = torch.cat([specials, -specials])
    assert_matches_definition(choices[torch.randint(len(choices), (4, 2, length, 1))].to(device, dtype))


@pytest.mark.parametrize("spread", [1, 40, 5000, 1 << 20])
def test_values_that_differ_only_in_their_last_bits(device, spread):
    steps = torch.randint(spread, (4, 3, 48, 32), dtype=torch.int32)
    x = (torch.ones(steps.shape).view(torch.int32) + steps).view(torch.float32)
    x[:2, :, 0, :2] = torch.tensor([-1e30, 1e30])
    assert_matches_definition(x.to(device))


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("outlier", [1.0, 1e-38, 1e38])
def test_clusters_of_nearly_equal_values_beside_an_outlier(device, sign, outlier):
    sizes = torch.arange(1, 71)[:, None]
    cluster = 1 + torch.randint(4, (2, 70, 400)) * 2.0**-23
    x = sign * torch.where(torch.arange(400) < sizes, cluster, torch.randn(2, 70, 400).relu())
    x[..., -1] = -sign * outlier
    assert_matches_definition(x[..., torch.randperm(400), None].to(device))


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("kept", [0.25, 0.5])
def test_every_16_bit_value_is_ordered_and_rounded_exactly(device, half, kept):
    bits = torch.stack([torch.randperm(1 << 16), torch.randint(1 << 16, (1 << 16,))]) - (1 << 15)
    x = bits.short().view(half).view(2, 1, 256, 256)
    partner, weight = torch.tensor([1, 0]), torch.full((2,), kept)
    got = efdm_mix(x.to(device), partner.to(device), weight.to(device))
    assert_close(got.cpu(), reference.efdm_mix(x, partner, weight), rtol=0, atol=0, equal_nan=True)


@settings(
    derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
@given(
    shape=st.tuples(st.integers(1, 6), st.integers(1, 40), st.integers(1, 40), st.integers(1, 40)),
    levels=st.sampled_from([1, 10, 1e6]),
    layout=st.sampled_from([torch.contiguous_format, torch.channels_last]),
)
def test_properties(device, shape, levels, layout):
    x = ((torch.randn(shape) * levels).round() / levels).to(device, memory_format=layout)
    partner, weight = draw_mixing(len(x), device)
    ordered, order = (x + 0.0).flatten(2).sort(dim=2, stable=True)
    kept = weight[:, None, None]

    by_rank = efdm_mix(x, partner, weight).flatten(2).gather(2, order)
    assert_close(by_rank, kept * ordered + (1 - kept) * ordered[partner])
    # A compiler may fuse either product of the blend, and choose differently for a loop's last values.
    assert (by_rank.diff(dim=2) >= -1e-6).all()
    assert torch.equal(efdm_mix(x, partner, torch.ones_like(weight)), x)
    assert torch.equal(
        efdm_mix(x, partner, torch.zeros_like(weight)).flatten(2).sort().values, ordered[partner]
    )
    assert_close(efdm_mix(x, torch.arange(len(x), device=device), weight), x)


@pytest.mark.parametrize("shape", [(0, 3, 4, 4), (2, 0, 4, 4), (2, 3, 0, 4)], ids=str)
def test_empty_inputs(device, shape):
    x = torch.empty(shape, device=device)
    out, gradient = value_and_gradient(efdm_mix, x, *draw_mixing(len(x), device), x)
    assert out.shape == gradient.shape == shape


def test_views_with_gaps_or_off_alignment(device, dtype):
    values = torch.randn(4 * 16 * 8 * 8 + 1).to(device, dtype)[1:]
    planar, interleaved = values.view(4, 16, 8, 8), values.view(4, 8, 8, 16).permute(0, 3, 1, 2)
    assert_matches_definition(planar, upstream=interleaved)
    assert_matches_definition(interleaved, upstream=planar)
    assert_matches_definition(planar[:, ::2, 1:], upstream=values[0].expand(4, 8, 7, 8))


def test_narrower_types_of_partner_and_weight(device):
    x = torch.randn(4, 2, 3, 3, device=device)
    partner, weight = draw_mixing(4, device)
    assert torch.equal(efdm_mix(x, partner.int(), weight.half()), efdm_mix(x, partner, weight.half().float()))


@pytest.mark.parametrize("partner", [[0, 0, 1], [0, 1, 3], [-1, 0, 1], [1 << 32, 1, 2]], ids=str)
def test_a_partner_that_is_no_permutation(device, partner):
    x, weight = torch.randn(3, 2, 4, 4, device=device), torch.rand(3, device=device)
    with pytest.raises(ValueError, match="permutation"):
        assert efdm_mix(x, torch.tensor(partner, device=device), weight).isnan().all()
        check_partners()
    assert_matches_definition(x)


@pytest.mark.gpu
def test_the_next_pass_on_the_gpu_reports_a_bad_partner():
    x = torch.randn(2, 2, 4, 4, device="cuda", requires_grad=True)
    out = efdm_mix(x, torch.zeros(2, dtype=torch.int64, device="cuda"), torch.rand(2, device="cuda"))
    torch.cuda.synchronize()
    with pytest.raises(ValueError, match="earlier efdm_mix"):
        out.sum().backward()


@pytest.mark.parametrize(
    ("name", "spoil", "error", "message"),
    [
        ("x", lambda x: x[0], ValueError, r"x must have shape \(B, C, H, W\), not \(3, 4, 5\)"),
        ("x", lambda x: x.double(), TypeError, "x must be float32, float16 or bfloat16, not float64"),
        ("x", lambda x: x.int(), TypeError, "not int32"),
        ("partner", lambda p: p[:1], ValueError, r"partner must have shape \(2,\), not \(1,\)"),
        ("partner", lambda p: p.float(), TypeError, "partner must be int64, not float32"),
        ("weight", lambda w: w[0], ValueError, r"weight must have shape \(2,\), not \(\)"),
        ("weight", lambda w: w.long(), TypeError, "weight must be float32, not int64"),
        ("weight", lambda w: w.requires_grad_(), ValueError, "no gradient for weight"),
    ],
)
def test_wrong_arguments(device, name, spoil, error, message):
    partner, weight = draw_mixing(2, device)
    arguments = {"x": torch.randn(2, 3, 4, 5, device=device), "partner": partner, "weight": weight}
    with pytest.raises(error, match=message):
        efdm_mix(**arguments | {name: spoil(arguments[name])})


@layouts
def test_ranks_out_of_range_are_not_used_as_addresses(device, layout):
    gradient = torch.randn(2, 8, 4, 4).to(device, memory_format=layout)
    partner, weight = draw_mixing(2, device)
    backward = torch.ops.resight.efdm_mix_backward
    out = backward(
        gradient, partner, weight * 0, torch.full((2, 8, 4, 4), -1, dtype=torch.int16, device=device)
    )
    lent = (out - gradient).flatten(2)
    assert_close(lent, lent[..., :1].expand_as(lent))  # all share the last rank


@layouts
def test_large_results_reuse_memory_but_never_while_a_view_lives(layout):
    x = torch.randn(8, 64, 64, 65).contiguous(memory_format=layout)
    mixing = draw_mixing(len(x), "cpu")
    view = efdm_mix(x, *mixing)[0]
    address, expected = view.data_ptr(), view.clone()
    assert_matches_definition(x)
    assert_close(view, expected, rtol=0, atol=0)
    del view
    results = [efdm_mix(x, *mixing) for _ in range(4)]
    assert address in [result.data_ptr() for result in results]
    assert all(result.is_contiguous(memory_format=layout) for result in results)
