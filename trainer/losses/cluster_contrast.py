"""Cluster Contrast (Dai et al., 2022): each crop is drawn to its cluster's centre, and from the others'."""

import torch
from torch import Tensor
from torch.nn import functional

from trainer.augmentation import Augmenter
from trainer.losses.objective import Objective
from trainer.models.embedder import Embedder
from trainer.recipe import Recipe

_TEMPERATURE = 0.05
_MOMENTUM = 0.2


class ClusterContrastObjective(Objective):
    """Only clusters that share a camera are told apart. Others may be one subject, not yet recognised."""

    model: Embedder

    def __init__(self, model: Embedder, recipe: Recipe) -> None:
        super().__init__()
        self.model = model
        self._augment, self._weight = Augmenter(recipe.augmentation), recipe.losses.cluster_contrast

    def remember(self, centres: Tensor, cameras: Tensor) -> None:
        """Clusters×D of unit length, and clusters×cameras with 1 where one was seen."""
        self._centres, self._cameras = centres, cameras

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        pictures, labels = batch
        vectors = functional.normalize(self.model(self._augment(pictures)).float())
        self._latest = vectors.detach(), labels
        with torch.autocast(vectors.device.type, enabled=False):
            logits = vectors @ self._centres.T / _TEMPERATURE
            apart = self._cameras[labels] @ self._cameras.T == 0
        loss = functional.cross_entropy(logits.masked_fill(apart, -torch.inf), labels)
        return {"cluster_contrast": self._weight * loss}

    def finish_step(self) -> None:
        vectors, labels = self._latest
        for vector, label in zip(vectors, labels.tolist(), strict=True):
            self._centres[label] = functional.normalize(vector.lerp(self._centres[label], _MOMENTUM), dim=0)
