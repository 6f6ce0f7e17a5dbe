"""Engines for NVIDIA GPUs."""

import threading
from pathlib import Path
from types import ModuleType

from resight.errors import ResightError
from resight.inference.bundle import Arrays, Bundle
from resight.inference.cuda import AFTER_A_FAULT, Gpu, GpuResident, Lane, Shape, gpu_library, open_gpu
from resight.inference.tensorrt_log import checked, logger_for
from resight.pictures import Picture
from resight.vocabulary import Precision

_INPUT = "pictures"
_OLDEST_CAPABILITY = (7, 5)  # Turing
# Engines are opened side by side. But the context and the logger must each be made once, and two builds
# would upset the timings by which TensorRT chooses kernels.
_one_at_a_time = threading.Lock()


class TensorRtSession(GpuResident):
    """Has its own stream and buffers, so that the engines of one GPU run side by side."""

    def __init__(self, trt: ModuleType, gpu: Gpu, path: Path) -> None:
        super().__init__(gpu)
        self._engine = checked(
            trt.Runtime(logger_for(trt)).deserialize_cuda_engine,
            path.read_bytes(),
            action=f"load {path}",
            advice="if the GPU has memory free, delete that file",
        )
        self._execution = checked(
            self._engine.create_execution_context,
            action=f"start an engine on {gpu.label}",
            advice="free some of its memory, or choose another --device",
        )
        self._outputs = [name for name in self._engine if name != _INPUT]
        self._smallest, _, self._largest = map(tuple, self._engine.get_tensor_profile_shape(_INPUT, 0))
        self.max_batch: int = self._largest[0]
        shapes = {_INPUT: self._largest, **self._resize(self._largest)}
        types = {name: trt.nptype(self._engine.get_tensor_dtype(name)) for name in shapes}
        self._lane = Lane(gpu, {name: (shapes[name], types[name]) for name in shapes})
        for name, address in self._lane.addresses.items():
            checked(
                self._execution.set_tensor_address, name, address, action=f"bind {name}", advice=AFTER_A_FAULT
            )

    def run(self, pictures: Picture) -> Arrays:
        with self._gpu.current():
            shapes = self._resize(pictures.shape)
            self._lane.upload({_INPUT: pictures})
            checked(
                self._execution.execute_async_v3,
                self._lane.stream_handle,
                action=f"run on {self._gpu.label}",
                advice=AFTER_A_FAULT,
            )
            return self._lane.download(shapes)

    def _resize(self, shape: Shape) -> dict[str, Shape]:
        """Sets the input's shape, and returns the outputs'."""
        checked(
            self._execution.set_input_shape,
            _INPUT,
            shape,
            action=f"take pictures of shape {shape}",
            advice=f"this engine takes {self._smallest} to {self._largest}",
        )
        shapes = {name: tuple(self._execution.get_tensor_shape(name)) for name in self._outputs}
        if any(-1 in output for output in shapes.values()):
            raise ResightError(
                "The size of this model's output depends on what the pictures show; export it without its "
                "own filtering of boxes, or use --device cpu."
            )
        return shapes


class TensorRtRuntime:
    # No int8: a bundle's int8 graph has unsigned, asymmetric activations, and TensorRT takes neither.
    precisions: tuple[Precision, ...] = ("fp16", "fp32")

    def __init__(self, index: int) -> None:
        with _one_at_a_time:
            self._gpu = gpu = open_gpu(index)
            if gpu.capability < _OLDEST_CAPABILITY:
                raise ResightError(
                    f"The {gpu.name} is too old for TensorRT; use a Turing GPU (T4, RTX 20) or later, "
                    "or --device cpu."
                )
            self._trt = gpu_library("tensorrt")
            logger_for(self._trt)
        major, minor = gpu.capability
        # The count tells apart the slices of a partitioned GPU, which can share a name.
        self.description = (
            f"TensorRT {self._trt.__version__} on {gpu.name} "
            f"(sm_{major}{minor}, {gpu.multiprocessors} multiprocessors)"
        )

    def compile(self, bundle: Bundle, precision: Precision) -> bytes:
        from resight.inference.tensorrt_builder import build_engine

        with _one_at_a_time, self._gpu.current():
            return build_engine(self._trt, bundle, precision)

    def load(self, bundle: Bundle, precision: Precision, path: Path) -> TensorRtSession:
        with self._gpu.current():
            return TensorRtSession(self._trt, self._gpu, path)
