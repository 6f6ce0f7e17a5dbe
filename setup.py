"""Builds `resight_kernels._native`; pyproject.toml holds the rest of the packaging.

RESIGHT_KERNELS_CUDA        1 requires CUDA, 0 forbids it; unset, CUDA is built if a recent nvcc is found.
RESIGHT_KERNELS_CUDA_ARCHS  compute capabilities to build for, such as "90" or "80,90".
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, OptionError

SOURCES = Path("kernels/csrc")
OLDEST_CUDA = 12
# Code for x.0 runs on every x.y, and later GPUs compile the PTX of the last.
DEFAULT_ARCHITECTURES = (75, 80, 90, 100, 120)

COMMON_FLAGS = ["-std=c++23", "-fvisibility=hidden", "-g0", "-DNDEBUG"]
# Without traps, selections between floats vectorise. Nothing here relaxes IEEE results.
KERNEL_FLAGS = ["-O3", "-fno-trapping-math", "-ffp-contract=fast", "-fno-wrapv", "-Wall", "-Wextra"]
BINDING_FLAGS = ["-O2", "-fno-strict-aliasing"]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def find_nvcc() -> Path | None:
    setting = os.environ.get("RESIGHT_KERNELS_CUDA", "")
    if setting not in ("", "0", "1"):
        raise OptionError(f"RESIGHT_KERNELS_CUDA is {setting!r}; use 1, 0 or leave it unset")
    if setting == "0":
        return None
    folders = [f"{home}/bin" for home in [os.environ.get("CUDA_HOME")] if home]
    folders += os.get_exec_path()
    # pip's isolated builds hide the environment's packages from sys.path, but not from sysconfig.
    folders += [f"{site}/nvidia/cu13/bin" for site in [*sys.path, sysconfig.get_path("platlib")]]
    for nvcc in filter(None, (shutil.which("nvcc", path=folder) for folder in folders)):
        release = re.search(r"release (\d+)", output_of(nvcc, "--version"))
        if release and int(release[1]) >= OLDEST_CUDA:
            return Path(nvcc).resolve()
        print(f"ignoring {nvcc}: the kernels need CUDA {OLDEST_CUDA} or later", file=sys.stderr)
    if setting == "1":
        raise OptionError(
            f"RESIGHT_KERNELS_CUDA=1, but there is no nvcc {OLDEST_CUDA} or later under CUDA_HOME, on PATH "
            "or from pip install 'cuda-toolkit[nvcc,cccl,cudart]==13.5.*'"
        )
    return None


def cuda_targets(nvcc: Path) -> list[str]:
    known = [int(number) for number in re.findall(r"sm_(\d+)", output_of(nvcc, "--list-gpu-code"))]
    usable = sorted({number for number in known if number >= DEFAULT_ARCHITECTURES[0]})
    setting = os.environ.get("RESIGHT_KERNELS_CUDA_ARCHS", "")
    asked = setting.replace(".", "").replace(",", " ").split()
    if not set(asked) <= set(map(str, usable)):
        raise OptionError(f"RESIGHT_KERNELS_CUDA_ARCHS is {setting!r}; with {nvcc}, choose from {usable}")
    numbers = sorted(set(map(int, asked)) or set(DEFAULT_ARCHITECTURES) & set(usable))
    return [*(f"sm_{number}" for number in numbers), f"compute_{numbers[-1]}"]


def cuda_library_folders(nvcc: Path) -> list[str]:
    """Toolkits, conda and pip each keep the runtime elsewhere; a distribution's is on the linker's path."""
    patterns = ("lib64", "lib", "targets/*/lib")
    found = (nvcc.parents[1].glob(f"{pattern}/libcudart_static.a") for pattern in patterns)
    return [str(library.parent) for libraries in found for library in libraries]


class BuildKernels(build_ext):
    """Compiles every source afresh, side by side: the settings above change what an object holds."""

    def build_extension(self, extension: Extension) -> None:
        nvcc = find_nvcc()
        targets = cuda_targets(nvcc) if nvcc else []
        library = Path(nanobind.source_dir())
        includes = [str(SOURCES), nanobind.include_dir(), str(library.parent / "ext/robin_map/include")]
        # Aligned allocation, which nanobind uses too, needs macOS 10.14.
        platform = ["-mmacosx-version-min=11.0"] if sys.platform == "darwin" else ["-pthread"]

        def compile_cpp(source: Path) -> str:
            binding = source.parent.name == "bindings" or source.parent == library
            flags = [*COMMON_FLAGS, *platform, *(BINDING_FLAGS if binding else KERNEL_FLAGS)]
            macros = [("RESIGHT_CUDA_ARCHITECTURES", f'"{" ".join(targets)}"')]
            return self.compiler.compile(
                [str(source)], self.build_temp, macros, includes, False, None, flags
            )[0]

        def compile_cuda(source: Path) -> str:
            result = Path(self.build_temp, source).with_suffix(".o")
            result.parent.mkdir(parents=True, exist_ok=True)
            command = [str(nvcc), "-c", str(source), "-o", str(result), f"-I{SOURCES}", "-O3"]
            # Older toolkits, which GPU hosts often have, stop at C++20.
            command += ["-std=c++23" if "c++23" in output_of(nvcc, "--help") else "-std=c++20"]
            command += ["-lineinfo", "--threads=0", "-Xcompiler=-fPIC,-fvisibility=hidden"]
            command += [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in targets]
            if subprocess.run(command, check=False).returncode:
                raise CompileError(
                    f"{nvcc} failed on {source}; RESIGHT_KERNELS_CUDA=0 builds for the CPU alone"
                )
            return str(result)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            jobs = [pool.submit(compile_cuda, source) for source in sorted(SOURCES.rglob("*.cu")) if nvcc]
            cpp = [library / "nb_combined.cpp", *map(Path, extension.sources)]
            jobs += [pool.submit(compile_cpp, source) for source in cpp]
            objects = [job.result() for job in jobs]

        Path(self.get_ext_fullpath(extension.name)).unlink(missing_ok=True)
        # The static runtime needs only a driver, and cannot clash with the one that torch loads.
        self.compiler.link_shared_object(
            objects,
            self.get_ext_fullpath(extension.name),
            libraries=["cudart_static", "dl", "rt"] if nvcc else [],
            library_dirs=cuda_library_folders(nvcc) if nvcc else [],
            extra_postargs=platform,
            target_lang="c++",
        )


setup(
    ext_modules=[Extension("resight_kernels._native", sorted(map(str, SOURCES.rglob("*.cpp"))))],
    cmdclass={"build_ext": BuildKernels},
)
