import re

import numpy as np
import pytest
import torch

from resight.errors import InputError
from resight.inference.bundle import Bundle
from resight.inference.embedding import unit
from trainer import loop
from trainer.checkpoint import Checkpoint
from trainer.datasets import load_dataset
from trainer.loading import load_embedder
from trainer.recipe import load_recipe

TINY = [
    *("model.backbone=test_vit", "model.pretrained=false", "model.height=32", "model.width=16"),
    *("batches.identities=8", "schedule.epochs=6", "schedule.learning_rate=1e-3"),
]
CPU = torch.device("cpu")


def test_train_export_validate_and_evaluate(cli, market, tmp_path):
    def trainer(*arguments):
        return cli(
            *arguments, "--dataset", market, module="trainer", RESIGHT_CACHE=f"{tmp_path}/cache"
        ).stdout

    trainer("train", "--out", "run", *(f"--set={setting}" for setting in TINY))
    assert "fp32: passed" in trainer("export", "run", "--out", "bundle")
    assert Bundle.open(tmp_path / "bundle").manifest.validation["fp32"].passed
    assert "fp32: passed" in trainer("validate", "bundle")
    served, original = (float(re.search(r"mAP (\S+)", trainer("evaluate", m))[1]) for m in ("bundle", "run"))
    assert served > 75  # chance is about 20
    assert served == pytest.approx(original, abs=5)
    cli(
        "embed", market / "query", "--out", "a.npz", "--embedder", "bundle", RESIGHT_CACHE=f"{tmp_path}/cache"
    )
    assert np.load(tmp_path / "a.npz")["vectors"].shape == (24, 128)


def test_a_stopped_run_resumes_to_the_same_weights(market, tmp_path, monkeypatch):
    recipe, datasets = load_recipe("dinov2", TINY), [load_dataset(market)]
    whole = loop.train(recipe, datasets, tmp_path / "whole", CPU).state_dict()
    save = Checkpoint.save

    def save_and_stop(checkpoint, run):
        save(checkpoint, run)
        if checkpoint.step == 7:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        loop.train(recipe, datasets, tmp_path / "stopped", CPU, checkpoint_seconds=0)
    resumed = loop.train(recipe, datasets, tmp_path / "stopped", CPU).state_dict()
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    with pytest.raises(InputError, match="another recipe"):
        loop.train(load_recipe("dinov2", [*TINY, "seed=1"]), datasets, tmp_path / "stopped", CPU)


def test_the_shipped_bundle_rebuilds_into_a_trainable_model(embedder_bundle):
    model, expected = load_embedder(embedder_bundle.folder), embedder_bundle.test_vectors()
    vectors = model(torch.from_numpy(expected["pictures"]))
    assert (unit(vectors.detach().numpy()) * unit(expected["vectors"])).sum(1).min() > 0.99
    vectors.square().sum().backward()
    assert model.backbone.patch_embed.proj.weight.grad.any()


@pytest.mark.parametrize("override", ["schedule.epoch=5", "schedule.epochs=0", "schedul.epochs=5", "epochs"])
def test_a_misspelt_or_impossible_setting_is_an_error(override):
    with pytest.raises(InputError, match="epoch"):
        load_recipe("dinov2", [override])
