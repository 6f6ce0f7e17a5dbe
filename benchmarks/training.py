"""The training loop beside an eager PyTorch one with prefetching workers: same model, precision and data."""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import torch
from PIL import Image
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from resight_kernels import reference
from trainer import loop
from trainer.datasets import load_dataset
from trainer.datasets.labelled import CropSet, identities_of
from trainer.devices import keep_freed_memory, torch_device, training_type
from trainer.models import build_model
from trainer.recipe import Recipe, load_recipe
from trainer.step import Stepper


class Pictures(Dataset):
    def __init__(self, dataset: CropSet, recipe: Recipe) -> None:
        self.crops, size = dataset.train, (recipe.model.height, recipe.model.width)
        numbers = {identity: number for number, identity in enumerate(identities_of(self.crops))}
        self.labels = np.array([numbers[crop.identity] for crop in self.crops])
        padding = [round(side * recipe.augmentation.shift) for side in size[::-1]]
        self.transform = v2.Compose(
            [
                *(v2.Resize(size), v2.RandomHorizontalFlip(), v2.RandomCrop(size, padding), v2.PILToTensor()),
                v2.RandomErasing(recipe.augmentation.erase),
            ]
        )

    def __getitem__(self, place: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.open(self.crops[place].path).convert("RGB")), self.labels[place]


def eager_steps(
    recipe: Recipe, dataset: CropSet, device: torch.device, channels_last: bool
) -> Iterator[None]:
    """Serves recipes whose losses are smoothed cross-entropy and triplet."""
    pictures, random, shape = Pictures(dataset, recipe), np.random.default_rng(0), recipe.batches
    places = [np.flatnonzero(pictures.labels == label) for label in range(pictures.labels.max() + 1)]
    people = (random.choice(len(places), shape.identities, replace=False) for _ in range(10**6))
    batches = ([n for who in chosen for n in random.choice(places[who], shape.pictures)] for chosen in people)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    model = build_model(recipe.model).to(device, memory_format=layout)
    classifier = torch.nn.Linear(model.compared_width, len(places), bias=False, device=device)
    optimiser = torch.optim.AdamW([*model.parameters(), *classifier.parameters()], 1e-4)
    workers, precision = min(8, os.cpu_count()), training_type(device)
    loader = DataLoader(
        pictures, batch_sampler=batches, num_workers=workers, pin_memory=device.type == "cuda"
    )
    for images, labels in loader:
        images, labels = (
            images.to(device, non_blocking=True, memory_format=layout),
            labels.to(device, non_blocking=True),
        )
        with torch.autocast(device.type, precision, enabled=precision != torch.float32):
            features = model.features(images.permute(0, 2, 3, 1))
            loss = functional.cross_entropy(
                classifier(features.classified[0][0]), labels, label_smoothing=0.1
            )
        optimiser.zero_grad()
        (loss + reference.batch_hard_triplet_loss(features.compared[0], labels)).backward()
        optimiser.step()
        yield


class Finished(Exception):
    pass


def rate(way: str, options: argparse.Namespace) -> float:
    """Pictures a second, after a third as many steps to warm up."""
    recipe, device = load_recipe(options.recipe, options.set), torch_device(options.device)
    dataset, times, warm = load_dataset(options.dataset).as_crops(), [], options.steps // 3

    def tick() -> None:
        if len(times) in (warm, warm + options.steps) and device.type == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter())
        if len(times) > warm + options.steps:
            raise Finished

    def timed_take(*arguments: object, take=Stepper.take) -> object:
        tick()
        return take(*arguments)

    try:
        if way == "Resight":
            keep_freed_memory()
            endless = msgspec.structs.replace(
                recipe, schedule=msgspec.structs.replace(recipe.schedule, epochs=999)
            )
            with tempfile.TemporaryDirectory() as run, mock.patch.object(Stepper, "take", timed_take):
                loop.train(endless, [dataset], Path(run), device)
        for _ in eager_steps(recipe, dataset, device, "channels" in way):
            tick()
    except Finished:
        pass
    return options.steps * recipe.batches.identities * recipe.batches.pictures / (times[-1] - times[warm])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--recipe", default="baseline-small")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--steps", type=int, default=60)
    parser.add_argument("--device", default="cpu")
    options, rates = parser.parse_args(), []
    for way in ("Eager", "Eager, channels last", "Resight"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:  # a fresh allocator
            rates.append(pool.submit(rate, way, options).result())
        print(f"{way}: {rates[-1]:.0f} pictures a second, {rates[-1] / rates[0]:.2f} times", flush=True)


if __name__ == "__main__":
    main()
