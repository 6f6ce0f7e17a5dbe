import re

import numpy as np
import pytest
import torch
import transformers

from resight.errors import InputError
from resight.inference.bundle import Bundle
from resight.inference.runtime import runtime_for
from tests.trainer.tiny import TINY, options, tiny_recipe
from trainer import loop
from trainer.__main__ import export as export_command
from trainer.datasets import load_dataset
from trainer.export import hugging_face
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


@pytest.mark.parametrize("model", ["runs/empty", "runs/mistyped", "mistyped"])
def test_a_folder_with_no_run_is_named_and_not_asked_of_hugging_face(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    (tmp_path / "runs/empty").mkdir(parents=True)
    with pytest.raises(InputError, match=rf"{model} is neither .*checkpoint\.pt"):
        export_command(model, tmp_path / "bundle")


def test_a_detr_without_its_heads_is_refused_rather_than_given_random_ones(tmp_path):
    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])
    config = transformers.DetrConfig(
        backbone_config=backbone, d_model=16, encoder_layers=1, decoder_layers=1, id2label={0: "person"}
    )
    transformers.DetrImageProcessor().save_pretrained(tmp_path)
    transformers.DetrForObjectDetection(config).save_pretrained(tmp_path)
    assert hugging_face._load(str(tmp_path)).classes == {"person": ["person"]}
    transformers.DetrModel(config).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"not a whole detector.*bbox_predictor"):
        hugging_face._load(str(tmp_path))


def test_a_model_with_code_of_its_own_is_refused_with_no_offer_to_run_it(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "custom", "auto_map": {"AutoConfig": "a.B"}}')
    with pytest.raises(InputError, match="is a custom model"):
        hugging_face._load(str(tmp_path))
