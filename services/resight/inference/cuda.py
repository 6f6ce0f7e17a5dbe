"""A GPU through pycuda: its context, and a stream with pinned buffers. Knows nothing of TensorRT."""

import functools
import importlib
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from resight.errors import ResightError
from resight.inference.bundle import Arrays

Shape = tuple[int, ...]

AFTER_A_FAULT = "check nvidia-smi, then start Resight again"

_NON_BLOCKING = 1  # CU_STREAM_NON_BLOCKING: do not wait for other libraries' work on the default stream
_OLDEST_CUDA = 13_000  # as the driver counts: 1000 × major + 10 × minor
_DRIVER_ADVICE = "install NVIDIA's driver 580 or later (a container needs --gpus), or use --device cpu."


def gpu_library(name: str) -> ModuleType:
    """Imports a module of the `gpu` extra."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        if "libcuda.so" in str(error):
            raise ResightError(f"There is no NVIDIA driver here; {_DRIVER_ADVICE}") from error
        raise ResightError(
            f"A GPU needs {name}, which cannot be imported ({error}); install Resight with its `gpu` extra, "
            "or use --device cpu."
        ) from error


class Gpu:
    """One device's primary context, which TensorRT and PyTorch use too. Get it from `open_gpu`."""

    def __init__(self, index: int) -> None:
        self.driver = gpu_library("pycuda.driver")
        self.label = f"cuda:{index}"
        try:
            self.driver.init()
            # Given an older driver, TensorRT raises nothing: it returns an object that crashes when used.
            if self.driver.get_driver_version() < _OLDEST_CUDA:
                raise ResightError(f"The NVIDIA driver is too old for CUDA 13; {_DRIVER_ADVICE}")
            if index >= (count := self.driver.Device.count()):
                others = "".join(f"cuda:{other} or " for other in range(count))
                raise ResightError(f"There is no GPU {self.label}; use --device {others}cpu.")
            device = self.driver.Device(index)
            self.name: str = device.name()
            self.capability: tuple[int, int] = device.compute_capability()
            self.multiprocessors: int = device.multiprocessor_count
            self.context = device.retain_primary_context()
        except self.driver.Error as error:
            raise ResightError(
                f"The GPU {self.label} is not usable ({error}); check nvidia-smi and CUDA_VISIBLE_DEVICES, "
                f"{_DRIVER_ADVICE}"
            ) from error

    @contextmanager
    def current(self) -> Iterator[None]:
        """Makes this the calling thread's GPU. Every CUDA or TensorRT call belongs inside."""
        try:
            self.context.push()
            try:
                yield
            finally:
                self.context.pop()
        except self.driver.MemoryError as error:
            raise ResightError(
                f"The GPU {self.label} is out of memory ({error}); free some, or choose another --device."
            ) from error
        except self.driver.Error as error:
            raise ResightError(f"The GPU {self.label} failed ({error}); {AFTER_A_FAULT}.") from error


@functools.cache
def open_gpu(index: int) -> Gpu:
    # Kept for the life of the process: pycuda cannot release a context from another thread.
    return Gpu(index)


class GpuResident:
    """Frees its attributes inside the GPU's context, in whichever thread drops the last reference.

    pycuda would leak them in any thread but the one that opened the GPU.
    """

    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu

    def __del__(self) -> None:
        context = self._gpu.context
        context.push()
        self.__dict__.clear()
        context.pop()


class Lane(GpuResident):
    """A stream, and for each named array a pinned buffer and a device buffer of its largest shape."""

    def __init__(self, gpu: Gpu, largest: Mapping[str, tuple[Shape, DTypeLike]]) -> None:
        super().__init__(gpu)
        self._stream = gpu.driver.Stream(_NON_BLOCKING)
        self._pinned: Arrays = {
            name: gpu.driver.pagelocked_empty(math.prod(shape), dtype)
            for name, (shape, dtype) in largest.items()
        }
        self._device = {name: gpu.driver.mem_alloc(pinned.nbytes) for name, pinned in self._pinned.items()}
        self.stream_handle: int = self._stream.handle
        self.addresses = {name: int(memory) for name, memory in self._device.items()}

    def upload(self, arrays: Arrays) -> None:
        """Queues the copies. Call `download` before the next upload, which reuses the pinned buffers."""
        for name, staged in self._staged({name: array.shape for name, array in arrays.items()}).items():
            np.copyto(staged, arrays[name], casting="no")
            self._gpu.driver.memcpy_htod_async(self._device[name], staged, self._stream)

    def download(self, shapes: Mapping[str, Shape]) -> Arrays:
        """Waits for the stream's work, and returns arrays that the caller owns."""
        arrays = self._staged(shapes)
        for name, staged in arrays.items():
            self._gpu.driver.memcpy_dtoh_async(staged, self._device[name], self._stream)
        self._stream.synchronize()
        return {name: staged.copy() for name, staged in arrays.items()}

    def _staged(self, shapes: Mapping[str, Shape]) -> Arrays:
        return {name: self._pinned[name][: math.prod(shape)].reshape(shape) for name, shape in shapes.items()}
