"""Most tests run three ways: on stand-ins for both libraries, on a GPU with a stand-in for TensorRT alone,
and on a GPU with the real thing. The stand-ins check Resight's own logic; they prove nothing about TensorRT.
"""

import ctypes
import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from resight.errors import ResightError
from resight.inference import tensorrt_builder, tensorrt_runtime
from resight.inference.agreement import disagreement
from resight.inference.bundle import GRAPH, TEST_VECTORS, Bundle, Manifest, Preprocessing
from resight.inference.cuda import Gpu, gpu_library
from resight.inference.detection import MAX_SIDE, MIN_SIDE
from resight.inference.engine import RefusedEngineError, open_engine
from resight.inference.models import Models
from resight.inference.runtime import runtime_for
from resight.pictures import resize


class StandInDriver:
    """`pycuda.driver` over host memory. As on a GPU, work needs a context, and queued copies happen late."""

    class Error(Exception):
        pass

    class MemoryError(Error):
        pass

    def __init__(self, *, fault=None, version=13_000, name="Stand-in", capability=(9, 0)):
        self._fault, self._version = fault, version
        self._thread = threading.local()
        self._allocations = []
        self.Context = SimpleNamespace(
            push=lambda: self._nest(1), pop=lambda: self._nest(-1), synchronize=self._drain
        )
        device = SimpleNamespace(
            name=lambda: name,
            compute_capability=lambda: capability,
            multiprocessor_count=1,
            retain_primary_context=lambda: self.Context,
        )
        self.Device = lambda index: device
        self.Device.count = lambda: 1

    def _nest(self, step):
        self._thread.depth = getattr(self._thread, "depth", 0) + step

    def _queue(self):
        assert getattr(self._thread, "depth", 0) > 0, "no context is current"
        return vars(self._thread).setdefault("queue", [])

    def _drain(self):
        while queue := self._queue():
            copy, *arguments = queue.pop(0)
            copy(*arguments)

    def init(self):
        if self._fault:
            raise self.Error(self._fault)

    def get_driver_version(self):
        return self._version

    def Stream(self, flags):
        return SimpleNamespace(handle=1, synchronize=self._drain)

    def pagelocked_empty(self, size, dtype):
        return np.empty(size, dtype)

    def mem_alloc(self, size):
        self._allocations.append(np.empty(size, np.uint8))
        return self._allocations[-1].ctypes.data

    def memcpy_htod(self, address, array):
        ctypes.memmove(address, array.ctypes.data, array.nbytes)

    def memcpy_dtoh(self, array, address):
        ctypes.memmove(array.ctypes.data, address, array.nbytes)

    def memcpy_htod_async(self, address, array, stream):
        self._queue().append((self.memcpy_htod, address, array))

    def memcpy_dtoh_async(self, array, address, stream):
        self._queue().append((self.memcpy_dtoh, array, address))


class StandInEngine:
    """An engine and its execution context in one. It runs the graph in NumPy, on the device's buffers."""

    def __init__(self, data):
        model, self._profile = pickle.loads(data)
        self._evaluator = ReferenceEvaluator(model)
        self._addresses = {}

    @staticmethod
    def build(trt, bundle, precision):
        profile = tensorrt_builder.profile_shapes(bundle.manifest, (-1, -1, -1, 3))
        return pickle.dumps((tensorrt_builder.prepared_graph(bundle, precision), profile))

    def __iter__(self):
        return iter(["pictures", *self._evaluator.output_names])

    def create_execution_context(self):
        return self

    def get_tensor_profile_shape(self, name, index):
        return self._profile

    def get_tensor_dtype(self, name):
        return np.uint8 if name == "pictures" else np.float32

    def set_input_shape(self, name, shape):
        self._pictures = np.zeros(shape, np.uint8)
        return bool(np.array_equal(np.clip(shape, self._profile[0], self._profile[2]), shape))

    def get_tensor_shape(self, name):
        return self._evaluate(name).shape

    def set_tensor_address(self, name, address):
        self._addresses[name] = address
        return True

    def execute_async_v3(self, stream):
        driver = gpu_library("pycuda.driver")
        driver.Context.synchronize()
        driver.memcpy_dtoh(self._pictures, self._addresses["pictures"])
        for name in self._evaluator.output_names:
            driver.memcpy_htod(self._addresses[name], self._evaluate(name))
        driver.Context.synchronize()
        return True

    def _evaluate(self, name):
        with np.errstate(all="ignore"):
            return np.ascontiguousarray(self._evaluator.run([name], {"pictures": self._pictures})[0])


class StandInTensorRt:
    __version__ = "0"
    ILogger = object

    def Runtime(self, logger):
        return SimpleNamespace(deserialize_cuda_engine=StandInEngine)

    def nptype(self, dtype):
        return dtype


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def use_driver(monkeypatch):
    monkeypatch.setattr(tensorrt_runtime, "open_gpu", Gpu)  # a stand-in must not outlive its test
    return lambda **traits: monkeypatch.setitem(sys.modules, "pycuda.driver", StandInDriver(**traits))


@pytest.fixture
def stand_in_tensorrt(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", StandInTensorRt())
    monkeypatch.setattr(tensorrt_builder, "build_engine", StandInEngine.build)


@pytest.fixture(
    params=["stand_ins", *(pytest.param(n, marks=pytest.mark.gpu) for n in ("pycuda_alone", "real"))]
)
def runtime(request):
    if request.param == "stand_ins":
        request.getfixturevalue("use_driver")()
    if request.param != "real":
        request.getfixturevalue("stand_in_tensorrt")
    return runtime_for("cuda")


def random_pictures(*shape):
    return np.random.default_rng(shape).integers(0, 256, (*shape, 3), np.uint8)


def small_detector(folder, *, gain=1.0):
    """Its number of boxes follows the picture's size. Inside, values reach about 255 × `gain`."""
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 20]>
        g (uint8[B, H, W, 3] pictures) => (float[B, N, 1] scores, float[B, N, 4] boxes) <
            int64[2] starts = {{0, 0}}, int64[2] ends = {{9999, 9999}}, int64[2] axes = {{1, 2}},
            int64[2] steps = {{32, 32}}, int64[3] rows = {{0, -1, 3}}, float scale = {{{1 / 255 / gain}}},
            float gain = {{{gain}}}, float[3, 2] mix = {{1, 0, 0, 0.5, 0, 0.5}},
            float[2, 1] to_scores = {{0.4, 0.4}}, float[2, 4] to_boxes = {{0.1, 0, 1, 0, 0, 0.1, 0, 1}}
        > {{
            values = Cast <to = 1> (pictures)
            grid = Slice (values, starts, ends, axes, steps)
            cells = Reshape (grid, rows)
            raised = Mul (cells, gain)
            mixed = MatMul (raised, mix)
            features = Mul (mixed, scale)
            scores = MatMul (features, to_scores)
            boxes = MatMul (features, to_boxes)
        }}""")
    onnx.save(model, folder / GRAPH)
    preprocessing = Preprocessing(64, 96, keep_aspect=True)
    manifest = Manifest(
        task="detector", name="small", licence="none", preprocessing=preprocessing, thresholds={"person": 0.9}
    )
    bundle, pictures = Bundle.seal(folder, manifest), random_pictures(2, 64, 96)
    np.savez(folder / TEST_VECTORS, pictures=pictures, **reference(bundle, pictures))
    return bundle


def reference(bundle, pictures):
    evaluator = ReferenceEvaluator(bundle.read_graph(GRAPH))
    return dict(zip(evaluator.output_names, evaluator.run(None, {"pictures": pictures}), strict=True))


def assert_close(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], atol=tolerance, equal_nan=False, strict=True)


@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_threads_share_an_engine_while_sizes_change_and_batches_split(runtime, precision, tmp_path):
    bundle = small_detector(tmp_path)
    engine = open_engine(bundle, runtime, precision)
    shapes = [(1, MIN_SIDE, MIN_SIDE), (4, MAX_SIDE, MAX_SIDE), (11, 96, 128), (3, MAX_SIDE, MIN_SIDE)]
    batches = [random_pictures(*shape)[..., ::-1] for shape in shapes]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(engine.run, batches))
    for pictures, actual in zip(batches, results, strict=True):
        assert_close(actual, reference(bundle, pictures), 3e-3 if precision == "fp16" else 1e-5)


def test_an_engine_is_built_once(runtime, tmp_path, cache, monkeypatch):
    bundle, pictures = small_detector(tmp_path), random_pictures(2, 64, 64)
    first = open_engine(bundle, runtime)
    monkeypatch.delattr(tensorrt_builder, "build_engine")
    assert_close(open_engine(bundle, runtime).run(pictures), first.run(pictures), 0)
    assert first.precision == "fp16"
    assert len(list(cache.glob("engines/*"))) == 1


def test_an_engine_that_overflows_float16_is_refused_and_float32_serves(runtime, tmp_path, cache):
    bundle = small_detector(tmp_path, gain=1000.0)
    with pytest.raises(RefusedEngineError, match="NaN or infinity"):
        open_engine(bundle, runtime, "fp16")
    assert not list(cache.glob("engines/*.engine"))
    assert open_engine(bundle, runtime).precision == "fp32"


def test_a_size_outside_the_profile_is_an_error_that_the_engine_survives(runtime, tmp_path):
    bundle, pictures = small_detector(tmp_path), random_pictures(1, 64, 64)
    engine = open_engine(bundle, runtime, "fp32")
    with pytest.raises(ResightError, match=r"shape \(1, 7, 7, 3\).*takes \(1, 64, 64, 3\) to \(4, 1536, "):
        engine.run(random_pictures(1, 7, 7))
    assert_close(engine.run(pictures), reference(bundle, pictures), 1e-5)


@pytest.mark.usefixtures("stand_in_tensorrt")
def test_another_gpu_or_tensorrt_version_gets_its_own_engine(use_driver, tmp_path, cache, monkeypatch):
    bundle = small_detector(tmp_path)
    for name, version in [("A", "1"), ("B", "1"), ("A", "2"), ("A", "1")]:
        use_driver(name=name)
        monkeypatch.setattr(StandInTensorRt, "__version__", version)
        open_engine(bundle, runtime_for("cuda"))
    assert len(list(cache.glob("engines/*"))) == 3


@pytest.mark.usefixtures("stand_in_tensorrt")
def test_engines_that_open_side_by_side_are_built_in_turn(use_driver, tmp_path, monkeypatch):
    use_driver()
    bundle, events = small_detector(tmp_path), []

    def build(*arguments):
        events.append("begin")
        time.sleep(0.1)
        events.append("end")
        return StandInEngine.build(*arguments)

    monkeypatch.setattr(tensorrt_builder, "build_engine", build)
    with ThreadPoolExecutor(2) as pool:
        list(
            pool.map(lambda precision: open_engine(bundle, runtime_for("cuda"), precision), ["fp16", "fp32"])
        )
    assert events == ["begin", "end"] * 2


@pytest.mark.usefixtures("stand_in_tensorrt")
@pytest.mark.parametrize(
    ("method", "result", "message"),
    [
        ("create_execution_context", None, "cannot start an engine on cuda:0"),
        ("set_tensor_address", False, "cannot bind pictures"),
        ("execute_async_v3", False, "cannot run on cuda:0"),
        ("get_tensor_shape", (1, -1, 4), "output depends on what the pictures show"),
    ],
)
def test_a_failure_in_tensorrt_is_raised_and_not_cached(
    method, result, message, use_driver, tmp_path, cache, monkeypatch
):
    use_driver()
    monkeypatch.setattr(StandInEngine, method, lambda *arguments: result)
    with pytest.raises(ResightError, match=message):
        open_engine(small_detector(tmp_path), runtime_for("cuda"))
    assert not list(cache.glob("engines/*"))


@pytest.mark.parametrize(
    ("device", "traits", "message"),
    [
        ("cuda", {"fault": "cuInit failed: no device"}, r"cuda:0 is not usable \(cuInit failed: no device\)"),
        ("cuda", {"version": 12_080}, "driver is too old"),
        ("cuda", {"capability": (7, 0)}, "too old for TensorRT"),
        ("cuda:1", {}, "no GPU cuda:1; use --device cuda:0 or cpu"),
        ("cuda", {}, "needs tensorrt, .*`gpu` extra"),
    ],
)
def test_an_unusable_gpu_is_a_one_line_error(
    device, traits, message, use_driver, tmp_path, cache, monkeypatch
):
    use_driver(**traits)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(ResightError, match=message) as raised:
        Models(device).detector(small_detector(tmp_path))
    assert "\n" not in str(raised.value)
    assert not cache.exists()  # nothing was compiled for the CPU instead


def test_a_command_that_is_denied_its_gpu_fails_with_one_line(tmp_path, cache):
    command = [
        sys.executable,
        "-m",
        "trainer",
        "validate",
        small_detector(tmp_path).folder,
        "--device",
        "cuda",
    ]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    child = subprocess.run(command, env=environment, capture_output=True, text=True)
    (line,) = child.stderr.splitlines()
    assert line.endswith("--device cpu.")
    assert child.returncode != 0
    assert not child.stdout
    assert not cache.exists()


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp16", "fp32"])
def test_the_real_models_reproduce_their_test_vectors_side_by_side(
    detector_bundle, embedder_bundle, precision
):
    def run_a_large_batch(engine):
        vectors = engine.bundle.test_vectors()
        rows = np.arange(37) % len(vectors["pictures"])
        expected = {name: array[rows] for name, array in vectors.items()}
        return disagreement(engine.bundle.manifest, expected, engine.run(expected["pictures"]))

    engines = [
        open_engine(bundle, runtime_for("cuda"), precision) for bundle in (detector_bundle, embedder_bundle)
    ]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(run_a_large_batch, engines * 2)) == [None] * 4


@pytest.mark.gpu
def test_the_real_detector_agrees_with_the_cpu_across_its_profile(detector_bundle):
    on_gpu, on_cpu = (open_engine(detector_bundle, runtime_for(device), "fp32") for device in ("cuda", "cpu"))
    frame = detector_bundle.test_vectors()["pictures"][0]
    for height, width in [(MIN_SIDE, MIN_SIDE), (MIN_SIDE, MAX_SIDE), (896, 512), (MAX_SIDE, MAX_SIDE)]:
        pictures = resize(frame, height=height, width=width)[None]
        assert_close(on_gpu.run(pictures), on_cpu.run(pictures), 0.01)


@pytest.mark.gpu
def test_a_damaged_engine_is_an_error_that_names_its_file(tmp_path):
    path = tmp_path / "damaged.engine"
    path.write_bytes(bytes(4096))
    with pytest.raises(
        ResightError, match=r"cannot load .*damaged\.engine \(.*Serialization.*delete that file"
    ):
        runtime_for("cuda").load(small_detector(tmp_path), "fp16", path)
