"""Repeats the GPU tests that reach every launch path, under NVIDIA's checkers."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SELECTION = (
    "matches_the_definition or limits or special or views or out_of_range "
    "or empty or no_valid or every_anchor"
)


@pytest.mark.gpu
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_compute_sanitizer_finds_nothing(tool):
    sanitizer = shutil.which("compute-sanitizer")
    if not sanitizer:
        pytest.skip("gpu: compute-sanitizer, from the CUDA toolkit, is not on PATH")
    command = [sanitizer, f"--tool={tool}", "--error-exitcode=1", "--print-limit=5"]
    if tool != "initcheck":  # which must see torch's kernels write
        command += ["--kernel-name", "kns=resight"]
    command += [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-k", SELECTION, f"--confcutdir={HERE}"]
    command += [str(HERE / "test_efdm.py"), str(HERE / "test_triplet.py")]
    # With torch's caching allocator, an overrun would land in a neighbouring tensor and go unseen.
    environment = os.environ | {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-4000:] + result.stderr[-4000:]
