import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from resight.errors import ResightError
from resight.inference.cuda import Lane, gpu_library, open_gpu

GIB = 1 << 30


def test_a_missing_package_names_the_extra():
    with pytest.raises(ResightError, match=r"needs not_installed, .*`gpu` extra, or use --device cpu"):
        gpu_library("not_installed")


def test_a_missing_driver_is_told_apart_from_a_missing_package(tmp_path, monkeypatch):
    loader_says = "libcuda.so.1: cannot open shared object file: No such file or directory"
    (tmp_path / "needs_driver.py").write_text(f"raise ImportError({loader_says!r})")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ResightError, match=r"^There is no NVIDIA driver here; .*--device cpu\.$"):
        gpu_library("needs_driver")


@pytest.mark.gpu
def test_a_gpu_that_is_not_there_lists_those_that_are():
    with pytest.raises(ResightError, match=r"no GPU cuda:99; use --device cuda:0 or .*cpu"):
        open_gpu(99)


@pytest.mark.gpu
def test_lanes_carry_changing_shapes_from_many_threads():
    gpu = open_gpu(0)
    largest = {"pictures": ((4, 300, 300, 3), np.uint8), "vectors": ((4, 77), np.float32)}

    def round_trips(lane, seed):
        random = np.random.default_rng(seed)
        trips = []
        for _ in range(20):
            batch, height, width = random.integers(1, [5, 301, 301])
            sent = {
                "pictures": random.integers(0, 256, (batch, height, width, 3), np.uint8)[..., ::-1],
                "vectors": random.random((batch, 77), np.float32),
            }
            with gpu.current():
                lane.upload(sent)
                trips.append((sent, lane.download({name: array.shape for name, array in sent.items()})))
        # Compared last, so that a result that still pointed into a reused buffer would show.
        return all(np.array_equal(sent[name], back[name]) for sent, back in trips for name in sent)

    with gpu.current():
        lanes = [Lane(gpu, largest) for _ in range(4)]
    for first_seed in (0, 4):  # each lane meets a new thread
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(round_trips, lanes, range(first_seed, first_seed + 4)))


@pytest.mark.gpu
def test_a_lane_dropped_in_another_thread_returns_its_memory():
    gpu = open_gpu(0)
    with gpu.current():
        lanes = [Lane(gpu, {"bytes": ((GIB // 4,), np.uint8)})]
        free_before, _ = gpu.driver.mem_get_info()
    with warnings.catch_warnings(record=True, action="always") as complaints, ThreadPoolExecutor(1) as pool:
        pool.submit(lanes.clear).result()
    with gpu.current():
        free_after, _ = gpu.driver.mem_get_info()
    assert not complaints
    assert free_after - free_before >= GIB // 4


@pytest.mark.gpu
def test_running_out_of_memory_is_reported_and_leaves_the_gpu_usable():
    gpu = open_gpu(0)
    with pytest.raises(ResightError, match="cuda:0 is out of memory"), gpu.current():
        gpu.driver.mem_alloc(100_000 * GIB)
    assert gpu.driver.Context.get_current() is None
    with gpu.current():
        assert Lane(gpu, {"byte": ((1,), np.uint8)}).addresses["byte"]


@pytest.mark.gpu
def test_pytorch_keeps_working_before_inside_and_after_the_context():
    import torch

    ones = torch.ones(1000, device="cuda")
    gpu = open_gpu(0)
    with gpu.current():
        lane = Lane(gpu, {"values": ((1000,), np.float32)})
        lane.upload({"values": (ones * 2).cpu().numpy()})
        values = lane.download({"values": (1000,)})["values"]
    del lane
    assert (ones + torch.from_numpy(values).cuda()).sum().item() == 3000
