"""How the kernels behave as PyTorch operators."""

import pytest
import torch
from torch.testing import assert_close

from resight_kernels.torch import batch_hard_triplet_loss, efdm_mix


def draw_batch(device, shape=(16, 8, 12, 8)):
    x = torch.randn(shape, device=device).relu().requires_grad_()
    images = len(x)
    mixing = torch.randperm(images, device=device), torch.rand(images, device=device)
    return x, *mixing, torch.arange(images, device=device) // 4


def model(x, partner, weight, labels):
    return batch_hard_triplet_loss(efdm_mix(x * 2, partner, weight).flatten(1), labels)


def step(function, x, *others):
    loss = function(x, *others)
    return loss.detach(), torch.autograd.grad(loss, x)[0]


def assert_identical(got, expected):
    assert_close(got, expected, rtol=0, atol=0)


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=["nchw", "nhwc"])
def test_the_registrations_pass_opcheck(device, layout):
    x, partner, weight, labels = draw_batch(device)
    x = x.detach().to(torch.bfloat16, memory_format=layout).requires_grad_()
    for operator, arguments in [
        (torch.ops.resight.efdm_mix, (x, partner, weight)),
        (torch.ops.resight.batch_hard_triplet_loss, (x.detach().flatten(1).requires_grad_(), labels, 0.3)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def test_compiles_to_one_graph_for_any_size(device):
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for shape in (16, 8, 12, 6), (12, 5, 7, 9):
        batch = draw_batch(device, shape)
        assert_identical(step(compiled, *batch), step(model, *batch))


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_keeps_the_features_type_and_a_float32_loss(device, half):
    x, partner, weight, labels = draw_batch(device)
    convolution = torch.nn.Conv2d(8, 8, 1, device=device)
    with torch.autocast(device, half):
        mixed = efdm_mix(convolution(x), partner, weight)
        loss = batch_hard_triplet_loss(mixed.flatten(1), labels)
        full_precision = step(model, x, partner, weight, labels)
    loss.backward()
    assert mixed.dtype == half
    assert_identical(loss, batch_hard_triplet_loss(mixed.flatten(1), labels))
    assert loss.dtype == torch.float32
    assert convolution.weight.grad.norm() > 0
    assert_identical(full_precision, step(model, x, partner, weight, labels))


def test_inference_mode(device):
    batch = draw_batch(device)
    with torch.inference_mode():
        loss = model(*batch)
    assert_identical(loss, model(*batch))


def test_a_second_derivative_is_an_error(device):
    x, *others = draw_batch(device)
    (gradient,) = torch.autograd.grad(model(x, *others), x, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        gradient.sum().backward()


def test_results_do_not_depend_on_the_run_or_the_thread_count(device):
    batch = draw_batch(device, (160, 8, 32, 32))
    expected, threads = step(model, *batch), torch.get_num_threads()
    try:
        for count in 1, 3, 8:
            torch.set_num_threads(count)
            assert_identical(step(model, *batch), expected)
    finally:
        torch.set_num_threads(threads)


@pytest.mark.gpu
def test_arguments_on_two_devices_are_an_error():
    x, partner, weight, labels = draw_batch("cuda")
    with pytest.raises(ValueError, match="partner must be on cuda:0 with x, not on cpu"):
        efdm_mix(x, partner.cpu(), weight)
    with pytest.raises(ValueError, match="labels must be on cpu with embeddings, not on cuda:0"):
        batch_hard_triplet_loss(x.flatten(1).cpu(), labels)


@pytest.mark.gpu
def test_pinned_memory_counts_as_the_cpu():
    x, *others = draw_batch("cpu")
    assert_identical(model(x, *(other.pin_memory() for other in others)), model(x, *others))


@pytest.mark.gpu
def test_work_queues_on_the_callers_stream_without_waiting():
    x, *others = draw_batch("cuda")
    expected = step(model, x, *others)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        late = torch.zeros_like(x)
        step(model, torch.zeros_like(x).requires_grad_(), *others)  # first allocations on a stream may wait
        torch.cuda.synchronize()
        torch.cuda._sleep(2_000_000_000)  # clock cycles
        got = step(model, late.copy_(x.detach()).requires_grad_(), *others)
        assert not stream.query()
    stream.synchronize()
    assert_identical(got, expected)


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(16, 8, 12, 8), (8, 2, 120, 120)], ids=str)
def test_a_cuda_graph_replays_on_new_inputs(shape):
    static = draw_batch("cuda", shape)
    step(model, *static)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        got = step(model, *static)
    for _ in range(2):
        fresh = draw_batch("cuda", shape)
        for old, new in zip(static, fresh, strict=True):
            old.detach().copy_(new)
        graph.replay()
        assert_identical(got, step(model, *fresh))
