"""Trains COAT: which anchors and boxes each step learns from, and what it is charged for them."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou

from resight.errors import InputError
from trainer.losses.instance_matching import UNLABELLED, InstanceMatching, labelled_cross_entropy
from trainer.losses.objective import Objective
from trainer.models.coat.cascade import Coat
from trainer.models.coat.heads import IdentifyingStep
from trainer.models.coat.regions import offsets_to
from trainer.models.embedder import bn_neck
from trainer.processes import from_all
from trainer.recipe import Augmentation, Recipe

_ANCHORS = 256
_ANCHOR_OVERLAPS = (0.3, 0.7)  # background below the first, a person from the second
_STEP_OVERLAPS = (0.5, 0.6, 0.7)


def _sample(positive: Tensor, negative: Tensor, count: int, most_positive: int) -> Tensor:
    def some(flags: Tensor, limit: int) -> Tensor:
        places = flags.nonzero()[:, 0]
        return places[torch.randperm(len(places), device=places.device)[:limit]]

    people = some(positive, most_positive)
    return torch.cat([people, some(negative, count - len(people))])


def _detection_losses(
    logits: Tensor, offsets: Tensor, positive: Tensor, wanted: Tensor, *, beta: float
) -> tuple[Tensor, Tensor]:
    error = functional.smooth_l1_loss(offsets[positive].float(), wanted[positive], reduction="sum", beta=beta)
    return functional.binary_cross_entropy_with_logits(logits, positive.float()), error / len(logits)


def _proposal_loss(anchors: Tensor, logits: Tensor, offsets: Tensor, truths: list[Tensor]) -> Tensor:
    rows = []
    for frame, truth in enumerate(truths):
        overlaps = box_iou(anchors, truth)
        highest, nearest = overlaps.max(1)
        positive = highest >= _ANCHOR_OVERLAPS[1]
        positive |= ((overlaps == overlaps.amax(0)) & (overlaps > 0)).any(
            1
        )  # everyone gets their best anchor
        chosen = _sample(positive, ~positive & (highest < _ANCHOR_OVERLAPS[0]), _ANCHORS, _ANCHORS // 2)
        wanted = offsets_to(truth[nearest[chosen]], anchors[chosen])
        rows.append((logits[frame, chosen], offsets[frame, chosen], positive[chosen], wanted))
    return torch.add(*_detection_losses(*map(torch.cat, zip(*rows, strict=True)), beta=1 / 9))


class PersonSearchObjective(Objective):
    model: Coat

    def __init__(self, model: Coat, identities: int, recipe: Recipe) -> None:
        super().__init__()
        if recipe.losses.weights().keys() - {"box_regression", "instance_matching", "cross_entropy"}:
            raise InputError("COAT's losses are box_regression, instance_matching and cross_entropy alone.")
        if recipe.augmentation != Augmentation():
            raise InputError("COAT only mirrors its frames; remove the recipe's augmentation.")
        self.model, self._losses = model, recipe.losses
        width, later = IdentifyingStep.embedding_width, model.steps[1:]
        self.matching = nn.ModuleList(
            InstanceMatching(identities, recipe.losses.unlabelled_queue, width) for _ in later
        )
        self.classifiers = nn.ModuleList(
            nn.Sequential(bn_neck(width), nn.Linear(width, identities, bias=False)) for _ in later
        )
        self._seen: list[tuple[Tensor, list[int]]] = []

    def forward(self, *batch: Tensor) -> dict[str, Tensor]:
        """Takes B frames, then every person's box, label, and frame in the batch."""
        pictures, boxes, labels, frames = batch
        model, weights = self.model, self._losses
        truths = [boxes[frames == frame] for frame in range(len(pictures))]
        names = [labels[frames == frame] for frame in range(len(pictures))]
        maps = model.backbone(pictures)
        anchors, logits, offsets = model.proposer(maps)
        terms = {"proposals": _proposal_loss(anchors, logits, offsets, truths)}
        candidates, self._seen = list(model.propose(anchors, logits, offsets)), []
        for number, (step, overlap) in enumerate(zip(model.steps, _STEP_OVERLAPS, strict=True), 1):
            samples = [self._choose(*frame, overlap) for frame in zip(candidates, truths, names, strict=True)]
            chosen, positive, targets, identities = map(torch.cat, zip(*samples, strict=True))
            regions = [
                model.pool(own[None], sample[0][None]) for own, sample in zip(maps, samples, strict=True)
            ]
            verdicts = step(torch.cat(regions))
            wanted = offsets_to(targets, chosen) / model.units
            person, box = _detection_losses(verdicts.logits, verdicts.offsets, positive, wanted, beta=1)
            terms |= {f"person_{number}": person, f"box_regression_{number}": weights.box_regression * box}
            if verdicts.embeddings is not None:
                people, identities = verdicts.embeddings[positive], identities[positive]
                matching = self.matching[number - 2](people, identities)
                named = self._classify(self.classifiers[number - 2], people, identities)
                terms[f"instance_matching_{number}"] = weights.instance_matching * matching
                terms[f"cross_entropy_{number}"] = weights.cross_entropy * named
                self._seen.append((people.detach().cpu(), identities.tolist()))
            candidates = model.refine(chosen, verdicts).split([len(sample[0]) for sample in samples])
        return terms

    def _choose(self, boxes: Tensor, truth: Tensor, labels: Tensor, overlap: float) -> tuple[Tensor, ...]:
        """One frame's boxes for a step, whether each is a person, and the nearest true box and its label."""
        boxes, count = torch.cat([boxes, truth]), self.model.architecture.sampled_boxes
        highest, nearest = box_iou(boxes, truth).max(1)
        chosen = _sample(highest >= overlap, highest < overlap, count, count // 4)
        return boxes[chosen], highest[chosen] >= overlap, truth[nearest[chosen]], labels[nearest[chosen]]

    @staticmethod
    def _classify(classifier: nn.Module, people: Tensor, labels: Tensor) -> Tensor:
        labelled = labels != UNLABELLED
        enough = int(labelled.sum()) > 1  # for the neck's statistics
        logits = classifier.train(enough)(people[labelled])
        return labelled_cross_entropy(logits.float(), labels[labelled])

    def finish_step(self) -> None:
        for seen in from_all(self._seen):
            for matching, (embeddings, labels) in zip(self.matching, seen, strict=True):
                assert isinstance(matching, InstanceMatching)
                matching.remember(embeddings, labels)
