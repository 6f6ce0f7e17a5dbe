"""Takes a few steps of each paper's full-size recipe, exports it, and compares the engine with PyTorch."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from resight.inference.agreement import lowest_cosine
from resight.inference.bundle import Bundle
from resight.inference.engine import open_engine
from resight.inference.runtime import runtime_for
from trainer import loop
from trainer.datasets import load_dataset
from trainer.datasets.labelled import Retrieval
from trainer.devices import keep_freed_memory, torch_device
from trainer.export.coat import export_coat
from trainer.export.embedder import export_embedder
from trainer.models import build_model
from trainer.models.coat.cascade import Coat
from trainer.recipe import load_recipe


def agreement(model: torch.nn.Module, dataset: object) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if isinstance(model, Coat):
            export_coat(model, folder, name="probe", licence="")
        else:
            few = replace(dataset, development=Retrieval.among(dataset.development.gallery[::10]))
            export_embedder(model, folder, name="probe", licence="", calibration=[few])
        bundle = Bundle.open(folder)
        expected = bundle.test_vectors()
        actual = open_engine(bundle, runtime_for("cpu"), "fp32").run(expected["pictures"])
    if "vectors" in actual:
        return f"lowest cosine {lowest_cosine(expected, actual):.6f}"
    # A few steps leave no confident box, so every box that survives is compared.
    ours, theirs = (np.concatenate([side["boxes"], side["scores"]], 2) for side in (actual, expected))
    gaps = np.abs(theirs[:, :, None] - ours[:, None]).max(3).min(2)[expected["scores"][..., 0] > 0]
    return f"{(gaps < 1e-3).sum()} of {gaps.size} boxes and scores within 0.001"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--steps", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--no-export", action="store_true")
    options = parser.parse_args()
    keep_freed_memory()
    dataset = load_dataset(options.dataset)
    for name in options.recipes:
        recipe = load_recipe(name, options.set)
        model = build_model(recipe.model)
        batches, stepper = loop.prepare(model, recipe, [dataset], torch_device(options.device))
        batch, losses = batches[0], []  # the same one each time, so that the loss should fall
        for _ in range(options.steps):
            start = time.perf_counter()
            losses.append(sum(stepper.take(batch, recipe.schedule.warmup_epochs / 2).values()).item())
        print(
            f"{name}: loss {losses[0]:.2f} to {losses[-1]:.2f}, {time.perf_counter() - start:.3f} s a step",
            flush=True,
        )
        if not options.no_export:
            print(f"  {agreement(model.cpu().eval(), dataset)}", flush=True)


if __name__ == "__main__":
    main()
