import json
import os
import shutil

import numpy as np
import pytest

from resight.errors import InputError, ResightError
from resight.inference.agreement import disagreement
from resight.inference.bundle import GRAPH, MANIFEST, TEST_VECTORS, Bundle
from resight.inference.catalog import find_bundle
from resight.inference.engine import RefusedEngineError, open_engine
from resight.inference.runtime import runtime_for


@pytest.fixture
def copy(embedder_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path / "cache"))
    return Bundle.open(shutil.copytree(embedder_bundle.folder, tmp_path / "bundle"))


def test_a_first_run_gets_the_int8_detector_with_no_data_set(detector_bundle):
    assert open_engine(detector_bundle, runtime_for("cpu")).precision == "int8"


def test_an_engine_is_compiled_once(copy):
    pictures = copy.test_vectors()["pictures"]
    first = open_engine(copy, runtime_for("cpu")).run(pictures)["vectors"]
    (copy.folder / GRAPH).unlink()
    assert np.array_equal(open_engine(copy, runtime_for("cpu")).run(pictures)["vectors"], first)


def test_an_engine_that_fails_its_test_vectors_is_neither_used_nor_kept(copy, tmp_path):
    vectors = copy.test_vectors()
    np.savez(copy.folder / TEST_VECTORS, pictures=vectors["pictures"], vectors=vectors["vectors"][::-1])
    with pytest.raises(RefusedEngineError, match="fp32 engine"):
        open_engine(copy, runtime_for("cpu"))
    assert not list(tmp_path.rglob("*.engine"))


@pytest.mark.parametrize("kept", [0, 0.01, 0.5])
def test_a_cached_engine_that_is_cut_short_is_named(kept, small_models, tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", str(tmp_path))
    bundle = Bundle.open(small_models["embedder"])
    open_engine(bundle, runtime_for("cpu"), "fp32")
    (path,) = tmp_path.rglob("*.engine")
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(ResightError, match=f"{path.name} .*delete that file"):
        open_engine(bundle, runtime_for("cpu"), "fp32")


def test_a_detector_that_misses_or_invents_disagrees(detector_bundle):
    expected = detector_bundle.test_vectors()
    blind = {**expected, "scores": expected["scores"] * 0}
    assert disagreement(detector_bundle.manifest, expected, expected) is None
    assert "misses" in disagreement(detector_bundle.manifest, expected, blind)
    assert "invents" in disagreement(detector_bundle.manifest, blind, expected)


def test_a_damaged_a_newer_and_a_misplaced_bundle_are_each_named(copy):
    with pytest.raises(InputError, match="holds the other model"):
        find_bundle(copy.folder, "detector")
    (copy.folder / GRAPH).write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        open_engine(copy, runtime_for("cpu"))
    (copy.folder / MANIFEST).write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ResightError, match="upgrade Resight"):
        Bundle.open(copy.folder)


def test_the_shipped_weights_are_small_and_serve_both_kinds(embedder_bundle):
    assert sum(path.stat().st_size for path in embedder_bundle.folder.parent.rglob("*")) < 40e6
    assert embedder_bundle.manifest.thresholds.keys() == {"person", "vehicle"}
