import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import torch

import resight_kernels
from resight_kernels import reference


def run_python(program):
    result = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program)],
        capture_output=True,
        text=True,
        timeout=60,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@pytest.mark.parametrize("precision", [np.float32, np.float16])
@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2), (3, 2, 1, 0)], ids=["nchw", "nhwc", "other"])
def test_efdm_matches_the_definition(precision, axes):
    x, upstream = np.random.default_rng(0).standard_normal((2, 3, 20, 5, 3)).astype(precision)
    x, upstream = x.transpose(axes), upstream.transpose(axes)
    x.flags.writeable = False
    partner, weight = [2, 0, 1], [0.1, 0.5, 1.0]
    out, backward = resight_kernels.efdm_mix_vjp(x, partner, weight)

    leaf = torch.tensor(x, requires_grad=True)
    expected = reference.efdm_mix(leaf, torch.tensor(partner), torch.tensor(weight))
    expected.backward(torch.tensor(upstream))
    torch.testing.assert_close((torch.tensor(out), torch.tensor(backward(upstream))), (expected, leaf.grad))


@pytest.mark.parametrize("precision", [np.float32, np.float16])
def test_triplet_matches_the_definition(precision):
    x, labels = np.random.default_rng(0).standard_normal((7, 20)).astype(precision).T, np.arange(20) % 4
    loss, backward = resight_kernels.batch_hard_triplet_loss_vjp(x, labels.astype(np.uint8), 0.5)

    leaf = torch.tensor(x, requires_grad=True)
    expected = reference.batch_hard_triplet_loss(leaf, torch.tensor(labels), 0.5)
    (2 * expected).backward()
    assert loss == pytest.approx(expected.item())
    torch.testing.assert_close(torch.tensor(backward(2.0)), leaf.grad)


def test_wrong_arguments():
    x = np.zeros((2, 1, 2, 2), np.float32)
    with pytest.raises(TypeError, match="not float64"):
        resight_kernels.efdm_mix(x.astype(float), [1, 0], [0, 0])
    with pytest.raises(TypeError, match="partner must hold integers"):
        resight_kernels.efdm_mix(x, [1.5, 0], [0, 0])
    with pytest.raises(ValueError, match="permutation of 0 to 1, but it lacks 0"):
        resight_kernels.efdm_mix(x, [1, 1], [0, 0])
    with pytest.raises(ValueError, match="threads must be at least 1"):
        resight_kernels.efdm_mix(x, [1, 0], [0, 0], threads=0)
    with pytest.raises(ValueError, match="gradient must have shape"):
        resight_kernels.efdm_mix_vjp(x, [1, 0], [0, 0])[1](x[:1])


def test_works_without_torch():
    program = """
        import sys
        sys.modules["torch"] = None
        import numpy as np, resight_kernels as kernels
        x = np.float32([[3, 1, 2], [10, 30, 20]])
        print(kernels.efdm_mix(x.reshape(2, 1, 1, 3), [1, 0], [0, 0.5]).ravel().tolist())
        print(kernels.batch_hard_triplet_loss(np.float32([[0], [3], [1]]), [0, 0, 1], margin=0.5))
    """
    assert run_python(program).splitlines() == ["[30.0, 10.0, 20.0, 5.5, 16.5, 11.0]", "2.0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_work_in_a_forked_child():
    program = """
        import os, signal, numpy as np, resight_kernels as kernels
        x = np.random.default_rng(0).random((4, 64, 64, 64), np.float32)
        mix = lambda: kernels.efdm_mix(x, [1, 2, 3, 0], [0.5] * 4, threads=4)
        before = mix()
        if os.fork() == 0:
            signal.alarm(30)
            os._exit(int(not np.array_equal(mix(), before)))
        print(os.wait()[1])
    """
    assert run_python(program) == "0"
