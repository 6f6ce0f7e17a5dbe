"""What a device's inference library must offer. OpenVINO and TensorRT each implement it."""

import re
from pathlib import Path
from typing import Protocol

from resight.errors import InputError
from resight.inference.bundle import Arrays, Bundle
from resight.pictures import Picture
from resight.vocabulary import Precision


class Session(Protocol):
    """A loaded engine. One thread calls it at a time."""

    max_batch: int

    def run(self, pictures: Picture) -> Arrays:
        """Takes B×H×W×3 with 1 ≤ B ≤ `max_batch`. Returns float32 arrays that the caller owns."""


class Runtime(Protocol):
    description: str  # library, version and hardware: all that a compiled engine depends on
    precisions: tuple[Precision, ...]  # what this hardware runs well, fastest first

    def compile(self, bundle: Bundle, precision: Precision) -> bytes: ...

    def load(self, bundle: Bundle, precision: Precision, path: Path) -> Session: ...


def gpu_index(device: str) -> int | None:
    """None for the CPU."""
    if not (match := re.fullmatch(r"cpu|cuda(?::(\d+))?", device)):
        raise InputError(f"There is no device {device!r}; use cpu, cuda or cuda:N.")
    return None if device == "cpu" else int(match[1] or 0)


def runtime_for(device: str) -> Runtime:
    if (index := gpu_index(device)) is None:
        from resight.inference.openvino_runtime import OpenVinoRuntime

        return OpenVinoRuntime()
    from resight.inference.tensorrt_runtime import TensorRtRuntime

    return TensorRtRuntime(index)
