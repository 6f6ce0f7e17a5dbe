"""Trains an embedder to tell identities apart."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional

from resight.errors import InputError
from resight_kernels.torch import batch_hard_triplet_loss
from trainer.augmentation import Augmenter
from trainer.losses.metric import centre_loss, cosine_margin_loss, tuplet_loss
from trainer.losses.objective import Objective
from trainer.models.embedder import Embedder
from trainer.recipe import Recipe

_CENTRE_RATE = 0.5
_IMPRINTED_LENGTH = 0.5


def cross_entropies(logits: Tensor, labels: Tensor, smoothing: float) -> tuple[Tensor, Tensor]:
    """Plain and smoothed, from one softmax: means over the batch of heads×B×classes, summed over heads."""
    surprise = -logits.float().log_softmax(2)
    plain = surprise.gather(2, labels.expand(len(logits), -1)[..., None]).mean(1).sum()
    return plain, plain.lerp(surprise.mean((1, 2)).sum(), smoothing)


class IdentityObjective(Objective):
    model: Embedder

    def __init__(self, model: Embedder, identities: int, recipe: Recipe) -> None:
        super().__init__()
        self.model = model
        self._losses, self._augment = recipe.losses, Augmenter(recipe.augmentation)
        self.classifiers = nn.ParameterList(
            0.001 * torch.randn(heads, width, identities) for heads, width in model.classified_shapes
        )
        if recipe.losses.centre:
            self.centres = nn.Parameter(torch.randn(identities, model.compared_width))

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        pictures, labels = batch
        losses = self._losses
        features = self.model.features(self._augment(pictures))
        seen = [v - v.mean(1, keepdim=True) if losses.centred_classifiers else v for v in features.classified]
        logits = [v @ weights for v, weights in zip(seen, self.classifiers, strict=True)]
        plain, smoothed = cross_entropies(torch.cat(logits), labels, losses.label_smoothing)
        terms = {"cross_entropy": plain, "smoothed_cross_entropy": smoothed, **features.penalties}
        if losses.cosine_margin:
            pairs = zip(seen, self.classifiers, strict=True)
            terms["cosine_margin"] = torch.stack([cosine_margin_loss(*pair, labels) for pair in pairs]).sum()
        metric: dict[str, Callable[[Tensor], Tensor]] = {
            "triplet": lambda vectors: batch_hard_triplet_loss(vectors, labels, losses.triplet_margin),
            "tuplet": lambda vectors: tuplet_loss(vectors, labels),
            "centre": lambda vectors: centre_loss(vectors, labels, self.centres),
        }
        for name, loss in metric.items():
            if getattr(losses, name):
                terms[name] = torch.stack([loss(vectors) for vectors in features.compared]).sum()
        if unusable := losses.weights().keys() - terms.keys():
            raise InputError(f"This model has no {' or '.join(sorted(unusable))} loss; set its weight to 0.")
        return {name: weight * terms[name] for name, weight in losses.weights().items()}

    @torch.no_grad()
    def imprint(self, batches: Iterable[tuple[Tensor, ...]]) -> None:
        """Points each identity's classifiers at its pictures. Random ones would unsettle a trained model."""
        self.eval()
        sums = [torch.zeros_like(weights) for weights in self.classifiers]
        for batch in batches:
            pictures, labels = (tensor.to(sums[0].device) for tensor in batch)
            for total, vectors in zip(sums, self.model.features(pictures).classified, strict=True):
                total.index_add_(2, labels, vectors.mT)
        for weights, total in zip(self.classifiers, sums, strict=True):
            weights.copy_(
                _IMPRINTED_LENGTH * functional.normalize(total - total.mean(2, keepdim=True), dim=1)
            )
        self.train()

    def own_optimisers(self) -> list[torch.optim.Optimizer]:
        weight = self._losses.centre  # divided out, so that the centres move at their own rate
        return [torch.optim.SGD([self.centres], _CENTRE_RATE / weight)] if weight else []
