import re

import numpy as np
import pytest
import torch

from resight.inference.bundle import Bundle
from resight.inference.runtime import runtime_for
from tests.trainer.tiny import TINY, options, tiny_recipe
from trainer import loop
from trainer.datasets import load_dataset
from trainer.export.embedder import calibration_of, export_embedder
from trainer.export.run import export_run
from trainer.loading import load_model
from trainer.validation import comparison_with, validate

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RESIGHT_CACHE", f"{tmp_path}/cache")


def test_train_export_validate_and_evaluate(cli, market, tmp_path):
    def trainer(*arguments):
        return cli(*arguments, "--dataset", market, module="trainer").stdout

    longer = "schedule.epochs=6", "schedule.learning_rate=1e-3"
    trainer("train", "--out", "run", *options("dinov2", *longer))
    assert "fp32: passed" in trainer("export", "run", "--out", "bundle", "--compact")
    assert Bundle.open(tmp_path / "bundle").manifest.validation["fp32"].passed
    assert "fp32: passed" in trainer("validate", "bundle")
    (tmp_path / "run").rename(tmp_path / "<run>")
    outputs = (
        trainer("evaluate", "bundle"),
        trainer("evaluate", "<run>", "--rerank", "--report", "report.html"),
    )
    served, original = (float(re.search(r"mAP (\S+)", output)[1]) for output in outputs)
    assert served > 75  # chance is about 20
    assert served == pytest.approx(original, abs=5)
    report = (tmp_path / "report.html").read_text()
    assert report.count('class="query"') == 12 and report.count('class="curves"') == 2
    assert "&lt;run&gt;" in report and "<run>" not in report
    cli("embed", market / "query", "--out", "a.npz", "--embedder", "bundle")
    assert np.load(tmp_path / "a.npz")["vectors"].shape == (24, 128)


@pytest.mark.parametrize("name", [name for name in TINY if name not in ("dinov2", "coat-small")])
def test_each_embedder_becomes_an_engine_that_agrees_and_rebuilds(name, market, tmp_path):
    dataset = load_dataset(market)
    model = loop.train(tiny_recipe(name, "schedule.epochs=4"), [dataset], tmp_path, CPU)
    export_run(tmp_path, tmp_path, [dataset])
    bundle = Bundle.open(tmp_path)
    result, faults = validate(bundle, runtime_for("cpu"), [comparison_with(model, dataset, CPU)])["fp32"]
    assert not faults and result.figures["market1501 cosine with PyTorch"] > 0.999
    assert b"depthwise" not in bundle.read_graph("model.onnx")  # DO-Convs are folded
    (tmp_path / "checkpoint.pt").unlink()
    pictures = torch.from_numpy(bundle.test_vectors()["pictures"])
    torch.testing.assert_close(load_model(tmp_path)(pictures), model(pictures), rtol=1e-3, atol=1e-3)


def test_a_collapsed_or_worse_embedder_is_refused(market, tmp_path):
    dataset = load_dataset(market)
    model = loop.train(tiny_recipe("dinov2", "schedule.epochs=4"), [dataset], tmp_path, CPU)
    comparison = comparison_with(model, dataset, CPU)
    model.neck.weight.data.zero_()
    model.neck.bias.data.fill_(1)
    export_embedder(model, tmp_path, name="flat", licence="", calibration=calibration_of(model, [dataset]))
    result, faults = validate(Bundle.open(tmp_path), runtime_for("cpu"), [comparison])["fp32"]
    assert not result.passed
    assert all(word in " ".join(faults) for word in ("collapsed", "points of mAP", "cosine"))


def test_coat_learns_to_search_and_then_detects_for_the_index(cli, sequence):
    def trainer(*arguments):
        return cli(*arguments, "--dataset", sequence, module="trainer").stdout

    longer = "schedule.epochs=16", "schedule.learning_rate=2e-3", "schedule.head_learning_rate=2e-3"
    trainer("train", "coat-small", "--out", "run", *options("coat-small", *longer))
    scores = trainer("evaluate", "run", "--rerank", "--report", "report.html")
    assert float(re.search(r"detection AP (\S+),", scores)[1]) > 80
    assert min(map(float, re.findall(r"mAP (\S+)", scores))) > 70
    assert "fp32: passed" in trainer("export", "run", "--out", "bundle")
    cli("index", sequence / "img1", "--fps", "5", "--detector", "bundle", "--data", "gallery")
    assert len(cli("export", "--format", "mot", "--data", "gallery").stdout.splitlines()) > 20


def test_a_run_with_no_checkpoint_yet_is_named_as_such(cli, tmp_path):
    (tmp_path / "run").mkdir()
    assert "checkpoint.pt" in cli("export", "run", "--out", "bundle", module="trainer", status=1).stderr
