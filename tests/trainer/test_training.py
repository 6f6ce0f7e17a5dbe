import subprocess
import sys
import time
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from resight.errors import InputError
from resight.inference.embedding import unit
from tests.trainer.tiny import TINY, options, tiny_recipe
from trainer import CHECKPOINT, loop
from trainer.checkpoint import Checkpoint
from trainer.datasets import load_dataset
from trainer.loading import load_model
from trainer.models import build_model
from trainer.recipe import load_recipe, recipe_names
from trainer.schedule import rate_share

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", TINY)
def test_a_stopped_run_resumes_to_the_same_weights(name, market, sequence, tmp_path, monkeypatch):
    recipe, datasets = tiny_recipe(name), [load_dataset(sequence if "coat" in name else market)]
    whole = loop.train(recipe, datasets, tmp_path / "whole", CPU).state_dict()
    save = Checkpoint.save

    def save_and_stop(checkpoint, run):
        if checkpoint.step == 3:
            save(checkpoint, run)
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoint, "save", save_and_stop)
        loop.train(recipe, datasets, tmp_path / "stopped", CPU, checkpoint_seconds=0)
    resumed = loop.train(recipe, datasets, tmp_path / "stopped", CPU).state_dict()
    torch.testing.assert_close(resumed, whole, rtol=0, atol=0)
    with pytest.raises(InputError, match="another recipe"):
        loop.train(tiny_recipe(name, "seed=1"), datasets, tmp_path / "stopped", CPU)


@pytest.mark.gpu
@pytest.mark.parametrize("name", TINY)
def test_training_on_a_gpu_lowers_the_loss(name, market, sequence, tmp_path):
    recipe = tiny_recipe(name, "schedule.epochs=12", "batches.epoch=pictures")
    loop.train(recipe, [load_dataset(sequence if "coat" in name else market)], tmp_path, torch.device("cuda"))
    first, *_, last = EventAccumulator(str(tmp_path)).Reload().Scalars("loss/total")
    assert last.value < first.value


def test_a_killed_process_leaves_a_run_that_resumes_exactly(market, tmp_path):
    script = """
import pathlib, sys, torch
from tests.trainer.tiny import tiny_recipe
from trainer import datasets, loop
data, run = map(pathlib.Path, sys.argv[1:])
recipe = tiny_recipe("dinov2", "schedule.epochs=12")
loop.train(recipe, [datasets.load_dataset(data)], run, torch.device("cpu"), checkpoint_seconds=0)
"""
    recipe, datasets = tiny_recipe("dinov2", "schedule.epochs=12"), [load_dataset(market)]
    with subprocess.Popen([sys.executable, "-c", script, market, tmp_path]) as child:
        while child.poll() is None and not (tmp_path / CHECKPOINT).exists():
            time.sleep(0.01)
        with pytest.raises(InputError, match="Another command"):
            loop.train(recipe, datasets, tmp_path, CPU)
        child.kill()
    assert Checkpoint.load(tmp_path).step < 60
    resumed, whole = (loop.train(recipe, datasets, run, CPU) for run in (tmp_path, tmp_path / "whole"))
    torch.testing.assert_close(resumed.state_dict(), whole.state_dict(), rtol=0, atol=0)
    logged = EventAccumulator(str(tmp_path / "whole")).Reload().Scalars("loss/triplet")
    assert [event.step for event in logged] == [10, 20, 30, 40, 50, 60]


@pytest.mark.parametrize("name", ["csda-small", "coat-small"])
def test_two_processes_share_the_steps_of_one_run(name, cli, market, sequence, tmp_path):
    launch = (
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    )
    data = sequence if "coat" in name else market
    arguments = "train", name, "--dataset", data, "--out", "run", *options(name)
    done = cli(*launch, "-m", "trainer", *arguments, module="torch.distributed.run")
    assert done.stdout.count("development") == 1
    saved = Checkpoint.load(tmp_path / "run")
    assert (saved.processes, saved.step) == (2, 4 if "coat" in name else 2)


def test_the_shipped_bundle_rebuilds_into_a_trainable_model(embedder_bundle):
    model, expected = load_model(embedder_bundle.folder), embedder_bundle.test_vectors()
    vectors = model(torch.from_numpy(expected["pictures"]))
    assert (unit(vectors.detach().numpy()) * unit(expected["vectors"])).sum(1).min() > 0.99
    vectors.square().sum().backward()
    assert model.backbone.patch_embed.proj.weight.grad.any()


@pytest.mark.parametrize(
    ("name", "width"), [("csda", 2048), ("dffrrid", 6400), ("vehicle", 5120), ("scpnet", 8192)]
)
def test_a_papers_descriptor_has_its_width(untrained, name, width):
    model = untrained(name)
    assert model(torch.zeros(1, model.architecture.height, model.architecture.width, 3)).shape == (1, width)


def test_the_papers_schedules():
    def rates(name, epochs):
        schedule = load_recipe(name).schedule
        return [schedule.learning_rate * rate_share(epoch, schedule) for epoch in epochs]

    assert rates("csda", [0, 10, 49, 50, 140, 240]) == pytest.approx(
        [3.5e-5, 3.5e-4, 3.5e-4, 3.5e-5, 3.5e-6, 3.5e-7]
    )
    assert rates("scpnet", [1, 20, 80, 180]) == pytest.approx([5e-5, 1e-3, 1e-4, 1e-5])
    assert all(load_recipe(name).description for name in recipe_names())


@pytest.mark.parametrize(
    "override", ["schedule.epoch=5", "schedule.epochs=0", "schedul.epochs=5", "epochs", "model.bands=2"]
)
def test_a_misspelt_or_impossible_setting_is_an_error(override):
    with pytest.raises(InputError, match=r"epoch|bands|schedul"):
        load_recipe("dinov2", [override])


def test_a_transformer_starts_from_one_of_another_size(market, tmp_path):
    datasets, small = [load_dataset(market)], tmp_path / "small"
    first = loop.train(tiny_recipe("dinov2"), datasets, small, CPU)
    recipe = tiny_recipe("dinov2", "model.height=64", "model.width=32", "schedule.learning_rate=1e-9")
    second = loop.train(recipe, datasets, tmp_path / "large", CPU, start_from=small)
    assert second.backbone.pos_embed.shape[1] == 1 + 4 * 2
    assert torch.allclose(second.backbone.pos_embed[:, 0], first.backbone.pos_embed[:, 0], atol=1e-6)


def test_a_folder_with_another_run_or_another_tools_checkpoint_is_refused(market, tmp_path):
    recipe, dataset = tiny_recipe("dinov2"), load_dataset(market)
    loop.train(recipe, [dataset], tmp_path, CPU)
    relabelled = replace(dataset, train=[dataset.train[0]._replace(identity="0002"), *dataset.train[1:]])
    with pytest.raises(InputError, match="other data"):
        loop.train(recipe, [relabelled], tmp_path, CPU)
    with pytest.raises(InputError, match="another --start-from"):
        loop.train(recipe, [dataset], tmp_path, CPU, start_from=tmp_path)
    torch.save({"epoch": 3}, tmp_path / CHECKPOINT)
    with pytest.raises(InputError, match="not from this trainer"):
        loop.train(recipe, [dataset], tmp_path, CPU)


@pytest.mark.parametrize("optimiser", ["sgd", "adam"])
def test_float16_survives_an_overflow_in_its_first_step(optimiser, market, monkeypatch):
    monkeypatch.setattr("trainer.step.training_type", lambda device: torch.float16)
    recipe = tiny_recipe("dinov2", f"schedule.optimiser={optimiser}", "losses.triplet=1000")
    model = build_model(recipe.model)
    batches, stepper = loop.prepare(model, recipe, [load_dataset(market)], CPU)
    before = model.backbone.cls_token.detach().clone()
    stepper.take(batches[0], 0.5)
    assert torch.equal(model.backbone.cls_token, before)
    for step in range(30):
        stepper.take(batches[step], 0.5)
    assert 0 < (model.backbone.cls_token - before).abs().max() < 1


def test_a_loss_that_the_model_lacks_is_an_error(market, tmp_path):
    with pytest.raises(InputError, match="no alignment loss"):
        loop.train(tiny_recipe("dinov2", "losses.alignment=1"), [load_dataset(market)], tmp_path, CPU)


def test_a_trained_model_meets_classifiers_that_already_know_each_identity(market, tmp_path):
    datasets = [load_dataset(market)]
    model = loop.train(tiny_recipe("dinov2", "schedule.epochs=12"), datasets, tmp_path, CPU)
    recipe = tiny_recipe("dinov2", "losses.cosine_margin=1", "schedule.learning_rate=0")
    losses = []
    for trained in False, True:
        batches, stepper = loop.prepare(model, recipe, datasets, CPU, trained=trained)
        losses.append(stepper.take(batches[0], 0)["cosine_margin"])
    assert losses[1] < 0.8 * losses[0]
