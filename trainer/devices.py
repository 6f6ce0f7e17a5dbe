"""PyTorch's view of `--device`."""

import ctypes
import platform

import torch

from resight.errors import ResightError
from resight.inference.runtime import gpu_index

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from malloc.h


def torch_device(name: str) -> torch.device:
    if (index := gpu_index(name)) is None:
        return torch.device("cpu")
    if index >= torch.cuda.device_count():
        raise ResightError(f"PyTorch sees {torch.cuda.device_count()} GPUs, so {name} is not usable.")
    return torch.device("cuda", index)


def training_type(device: torch.device) -> torch.dtype:
    """The narrowest type that the device computes in natively. Emulated bfloat16 is far slower than none."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def keep_freed_memory() -> None:
    """Stops glibc from returning each large tensor to the system, only to fault its pages in again."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
