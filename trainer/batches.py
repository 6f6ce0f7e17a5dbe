"""P×K batches: K pictures of each of P identities."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import Dataset

from resight.errors import InputError
from resight.pictures import read_picture, resize
from trainer.datasets.labelled import CropSet
from trainer.recipe import Recipe


class TrainingBatches(Dataset[tuple[torch.Tensor, torch.Tensor]]):
    """Item n is the batch of step n. It depends on the seed and n alone, so a run resumes exactly.

    A batch comes from one data set, since telling one set from another teaches nothing. Sets are
    drawn in proportion to their pictures.
    """

    def __init__(self, datasets: Sequence[CropSet], recipe: Recipe) -> None:
        self._recipe = recipe
        self._pictures: list[list[Path]] = []  # by label
        self._labels: list[range] = []  # by data set
        for dataset in datasets:
            by_identity = defaultdict(list)
            for crop in dataset.train:
                by_identity[crop.identity].append(crop.path)
            if len(by_identity) < recipe.batches.identities:
                raise InputError(
                    f"{dataset.name} has {len(by_identity)} training identities and a batch needs "
                    f"{recipe.batches.identities}; lower batches.identities."
                )
            self._labels.append(range(len(self._pictures), len(self._pictures) + len(by_identity)))
            self._pictures += by_identity.values()
        sizes = np.array([len(dataset.train) for dataset in datasets])
        self._shares = sizes / sizes.sum()
        self.identities = len(self._pictures)
        self.steps_per_epoch = max(
            1, int(sizes.sum()) // (recipe.batches.identities * recipe.batches.pictures)
        )

    def __len__(self) -> int:
        return self.steps_per_epoch * self._recipe.schedule.epochs

    def __getitem__(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        shape, size = self._recipe.batches, self._recipe.model
        random = np.random.default_rng([self._recipe.seed, step])
        dataset = random.choice(len(self._labels), p=self._shares)
        labels = random.choice(self._labels[dataset], shape.identities, replace=False)
        pictures = []
        for label in labels:
            paths = self._pictures[label]
            for place in np.resize(random.permutation(len(paths)), shape.pictures):  # repeats if too few
                pictures.append(resize(read_picture(paths[place]), height=size.height, width=size.width))
        return torch.from_numpy(np.stack(pictures)), torch.from_numpy(labels.repeat(shape.pictures))
