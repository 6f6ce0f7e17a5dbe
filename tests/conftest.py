"""Shared fixtures. Heavy libraries load inside them, so that the kernels' tests run with torch alone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from resight.telemetry import silence_libraries

silence_libraries()

REQUIRED = set(os.environ.get("RESIGHT_REQUIRE", "").split(","))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("gpu: PyTorch sees no NVIDIA GPU")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return forbid_required_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return forbid_required_skips((yield))


def forbid_required_skips(report):
    """A skip's reason starts with what is missing. RESIGHT_REQUIRE names those, or `all` but the GPU."""
    if report.skipped and isinstance(report.longrepr, tuple):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        missing = reason.partition(":")[0]
        if missing in REQUIRED or ("all" in REQUIRED and missing != "gpu"):
            report.outcome, report.longrepr = "failed", f"RESIGHT_REQUIRE forbids this skip. {reason}"
    return report


@pytest.fixture(scope="session", autouse=True)
def no_settings_of_the_user():
    with pytest.MonkeyPatch.context() as patch:
        for name in (
            "DATA",
            "SERVER",
            "DETECTOR",
            "EMBEDDER",
            "DEVICE",
            "PRECISION",
            "LISTEN",
            "TOKEN",
            "REDIS",
        ):
            patch.delenv(f"RESIGHT_{name}", raising=False)
        yield


@pytest.fixture(scope="session")
def footage():
    folder = Path(os.environ.get("RESIGHT_TEST_DATA", "")).resolve()
    if not (folder / "pets09-s2l1").is_dir():
        pytest.skip("data: set RESIGHT_TEST_DATA to the footage that docs/benchmarks.md describes")
    return folder


@pytest.fixture(scope="session")
def tool():
    return lambda name: shutil.which(name) or pytest.skip(f"tools: put {name} on PATH; conda-forge has it")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory, tool):
    folder = tmp_path_factory.mktemp("tls")
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext"
    command = [tool("openssl"), *request.split(), "subjectAltName=IP:127.0.0.1,DNS:resight"]
    command += ["-keyout", "key.pem", "-out", "ca.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())
    return folder


@pytest.fixture(scope="session")
def detector_bundle():
    from resight.inference.catalog import find_bundle
    from resight.vocabulary import DEFAULT_DETECTOR

    return find_bundle(DEFAULT_DETECTOR, "detector")


@pytest.fixture(scope="session")
def embedder_bundle():
    from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle

    return find_bundle(SHIPPED_EMBEDDER, "embedder")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """`hall.mp4`, `road.mp4`, and the `gallery` that the real models make of them. Do not change it."""
    import resight
    from tests.scenes import HALL_START, ROAD_START, write_hall, write_road

    folder = tmp_path_factory.mktemp("site")
    with resight.open(folder / "gallery") as gallery:
        gallery.index(write_hall(folder / "hall.mp4"), start=HALL_START)
        gallery.index(write_road(folder / "road.mp4"), start=ROAD_START)
    return folder


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a process of its own, from an empty folder."""

    def run(*arguments, status=0, module="resight", **variables):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True, timeout=900
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def small_models(tmp_path_factory):
    from tests.small_models import write_small_models

    return write_small_models(tmp_path_factory.mktemp("models"))
