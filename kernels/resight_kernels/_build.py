"""What the installed extension was built with."""

from dataclasses import dataclass

from resight_kernels import _native


@dataclass(frozen=True)
class BuildInfo:
    vector_instructions: str
    """The set chosen for this CPU."""
    cuda_architectures: tuple[str, ...]
    """Machine code (`sm_90`), and PTX that later GPUs compile (`compute_90`). Empty in a CPU-only build."""

    @property
    def cuda(self) -> bool:
        return bool(self.cuda_architectures)

    def __str__(self) -> str:
        if self.cuda:
            return f"CPU ({self.vector_instructions}) and CUDA ({', '.join(self.cuda_architectures)})"
        return f"CPU only ({self.vector_instructions}); {_native.HOW_TO_GET_CUDA}"


def build_info() -> BuildInfo:
    return BuildInfo(_native.VECTOR_INSTRUCTIONS, tuple(_native.CUDA_ARCHITECTURES.split()))
