"""Training batches. Item n is step n's; it depends on the seed and n alone, so a run resumes exactly."""

import itertools
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch
from torch.utils.data import Dataset

from resight.errors import InputError
from resight.pictures import Picture, read_picture, resize
from trainer import processes
from trainer.datasets.labelled import Crop, CropSet
from trainer.datasets.scenes import SceneSet
from trainer.losses.instance_matching import UNLABELLED
from trainer.recipe import Recipe

log = logging.getLogger(__name__)

_REDRAWS = 50
_CACHE_BYTES = 2 << 30  # of decoded pictures, among all of a process's readers


class Batches(Dataset[tuple[torch.Tensor, ...]]):
    identities: int

    def __init__(self, recipe: Recipe, *, batches_in_epoch: int) -> None:
        self._recipe, self._rank = recipe, processes.rank()
        self._reported: set[str] = set()
        self.steps_per_epoch = max(1, batches_in_epoch // processes.count())

    def __len__(self) -> int:
        return self.steps_per_epoch * self._recipe.schedule.epochs

    def __getitem__(self, step: int) -> tuple[torch.Tensor, ...]:
        """A batch that meets an unreadable picture is drawn again."""
        random = np.random.default_rng([self._recipe.seed, step, self._rank])
        for _ in range(_REDRAWS):
            try:
                return self._draw(random)
            except InputError as error:
                if str(error) not in self._reported:
                    self._reported.add(str(error))
                    log.warning("%s Training goes on without it.", error)
        return self._draw(random)

    def _draw(self, random: np.random.Generator) -> tuple[torch.Tensor, ...]:
        raise NotImplementedError

    def _resized(self, picture: Picture) -> Picture:
        return resize(picture, height=self._recipe.model.height, width=self._recipe.model.width)


class CropBatches(Batches):
    """P×K: K pictures of each of P identities.

    A batch comes from one data set, since telling one set from another teaches nothing. Sets are drawn
    in proportion to their pictures. An identity with fewer than K pictures repeats them.
    """

    def __init__(self, datasets: Sequence[CropSet], recipe: Recipe, readers: int = 1) -> None:
        shape = recipe.batches
        self._crops: list[list[Crop]] = []  # by label
        self._labels: list[range] = []  # by data set
        for dataset in datasets:
            if not dataset.train:
                raise InputError(f"{dataset.name} has no training part; use it with `evaluate`.")
            by_identity = defaultdict(list)
            for crop in dataset.train:
                by_identity[crop.identity].append(crop)
            if len(by_identity) < shape.identities:
                raise InputError(
                    f"{dataset.name} has {len(by_identity)} training identities and a batch needs "
                    f"{shape.identities}; lower batches.identities."
                )
            self._labels.append(range(len(self._crops), len(self._crops) + len(by_identity)))
            self._crops += by_identity.values()
        sizes = np.array([len(dataset.train) for dataset in datasets])
        self._shares = sizes / sizes.sum()
        self.identities = len(self._crops)
        self._decoded: dict[Crop, Picture] = {}
        self._room = _CACHE_BYTES // readers // (3 * recipe.model.height * recipe.model.width)
        draws = self.identities if shape.epoch == "identities" else int(sizes.sum()) // shape.pictures
        super().__init__(recipe, batches_in_epoch=draws // shape.identities)

    def _draw(self, random: np.random.Generator) -> tuple[torch.Tensor, ...]:
        shape = self._recipe.batches
        dataset = random.choice(len(self._labels), p=self._shares)
        labels = random.choice(self._labels[dataset], shape.identities, replace=False)
        pictures = [
            self._picture(self._crops[label][place])
            for label in labels
            for place in np.resize(random.permutation(len(self._crops[label])), shape.pictures)
        ]
        return torch.from_numpy(np.stack(pictures)), torch.from_numpy(labels.repeat(shape.pictures))

    def portraits(self) -> Iterator[tuple[torch.Tensor, ...]]:
        """Batches with the first and the last picture of each identity."""
        for labels in itertools.batched(
            range(self.identities), self._recipe.batches.identities, strict=False
        ):
            readable = []
            for label, place in itertools.product(labels, (0, -1)):
                with suppress(InputError):  # drawing a batch reports it
                    readable.append((self._picture(self._crops[label][place]), label))
            if readable:
                yield tuple(torch.from_numpy(np.stack(column)) for column in zip(*readable, strict=True))

    def _picture(self, crop: Crop) -> Picture:
        if crop in self._decoded:
            return self._decoded[crop]
        picture = self._resized(crop.read())
        if len(self._decoded) < self._room:
            self._decoded[crop] = picture
        return picture


class SceneBatches(Batches):
    """Whole frames, half of them mirrored; then every person's box, label, and frame in the batch."""

    def __init__(self, datasets: Sequence[SceneSet], recipe: Recipe) -> None:
        self._scenes = [
            (n, scene) for n, dataset in enumerate(datasets) for scene in dataset.train if scene.people
        ]
        if len(self._scenes) < recipe.batches.frames:
            raise InputError(f"A batch needs {recipe.batches.frames} training frames that show someone.")
        named = {(n, p.identity) for n, scene in self._scenes for p in scene.people if p.identity is not None}
        self._labels: dict[tuple[int, str | None], int] = {key: n for n, key in enumerate(sorted(named))}
        self.identities = max(1, len(named))
        super().__init__(recipe, batches_in_epoch=len(self._scenes) // recipe.batches.frames)

    def _draw(self, random: np.random.Generator) -> tuple[torch.Tensor, ...]:
        size = self._recipe.model
        pictures, boxes, labels, frames = [], [], [], []
        for frame, place in enumerate(random.choice(len(self._scenes), self._recipe.batches.frames, False)):
            dataset, scene = self._scenes[place]
            picture = read_picture(scene.path)
            shares = scene.boxes / np.tile(picture.shape[1::-1], 2)
            if random.random() < 0.5:
                picture, shares = picture[:, ::-1], shares[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]
            pictures.append(self._resized(picture))
            boxes.append(shares * np.tile([size.width, size.height], 2))
            labels += [self._labels.get((dataset, person.identity), UNLABELLED) for person in scene.people]
            frames += [frame] * len(scene.people)
        arrays = (
            np.stack(pictures),
            np.concatenate(boxes, dtype=np.float32),
            np.array(labels),
            np.array(frames),
        )
        return tuple(map(torch.from_numpy, arrays))
