"""The whole network: a backbone, region proposals, and three steps that each refine the last one's boxes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from trainer import recipe
from trainer.models.backbones import ResNet
from trainer.models.coat.heads import DetectingStep, IdentifyingStep, Verdicts
from trainer.models.coat.regions import best, moved, roi_align, survivors

STRIDE = 16
OFFSET_UNITS = (0.1, 0.1, 0.2, 0.2)  # of a step's regression
MIN_SCORE = 0.5

_ASPECTS = (0.5, 1.0, 2.0)
_PROPOSAL_OVERLAP = 0.7
_STEP_OVERLAPS = (0.4, 0.4, 0.5)


class Proposer(nn.Module):
    """The region proposal network."""

    shapes: Tensor

    def __init__(self, channels: int, sizes: tuple[int, ...]) -> None:
        super().__init__()
        halves = torch.tensor([[s / a**0.5, s * a**0.5] for s in sizes for a in _ASPECTS]) / 2
        self.register_buffer("shapes", torch.cat([-halves, halves], 1), persistent=False)
        self.hidden = nn.Conv2d(channels, channels, 3, padding=1)
        self.output = nn.Conv2d(channels, 5 * len(halves), 1)
        for layer in (self.hidden, self.output):
            nn.init.normal_(layer.weight, std=0.01)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The anchors, A×4; their logits, B×A; and their offsets, B×A×4."""
        rows, columns = ((torch.arange(side, device=maps.device) + 0.5) * STRIDE for side in maps.shape[2:])
        y, x = torch.meshgrid(rows, columns, indexing="ij")
        anchors = (torch.stack([x, y, x, y], -1)[:, :, None] + self.shapes).flatten(0, 2)
        outputs = self.output(self.hidden(maps).relu()).float().permute(0, 2, 3, 1)
        outputs = outputs.unflatten(3, (-1, 5)).flatten(1, 3)
        return anchors, outputs[..., 0], outputs[..., 1:]


class Coat(nn.Module):
    frame: Tensor
    units: Tensor

    def __init__(self, architecture: recipe.Coat) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = ResNet(architecture, stages=3)
        self.backbone.stem.requires_grad_(False)
        channels, width = self.backbone.channels[-1], architecture.head_channels
        self.proposer = Proposer(channels, architecture.anchor_sizes)
        self.steps = nn.ModuleList(
            step(channels, width) for step in (DetectingStep, IdentifyingStep, IdentifyingStep)
        )
        size = torch.tensor([architecture.width, architecture.height], dtype=torch.float32)
        self.register_buffer("frame", size, persistent=False)
        self.register_buffer("units", torch.tensor(OFFSET_UNITS), persistent=False)

    def propose(self, anchors: Tensor, logits: Tensor, offsets: Tensor) -> Tensor:
        """B×N×4. If too few survive suppression, the best of the others fill up."""
        before, after = self.architecture.training_proposals if self.training else self.architecture.proposals
        _, boxes = best(logits.detach(), moved(anchors, offsets.detach(), self.frame), before)
        # By place, since high chances round to 1, and each library would break those ties in its own way.
        places = torch.arange(boxes.shape[1], device=boxes.device) / boxes.shape[1]
        return best(survivors(boxes, _PROPOSAL_OVERLAP) - places, boxes, after)[1]

    def pool(self, maps: Tensor, boxes: Tensor) -> Tensor:
        return roi_align(maps, boxes / STRIDE, self.architecture.grid)

    def refine(self, boxes: Tensor, verdicts: Verdicts) -> Tensor:
        return moved(boxes, verdicts.offsets.detach().reshape(boxes.shape) * self.units, self.frame)

    def detect(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Scores, B×N and zero where suppressed; boxes, B×N×4; and the boxes that entered the last step."""
        boxes = self.propose(*self.proposer(maps))
        for number, (step, overlap) in enumerate(zip(self.steps, _STEP_OVERLAPS, strict=True)):
            entering, verdicts = boxes, step(self.pool(maps, boxes))
            boxes = self.refine(boxes, verdicts)
            if number == 0:  # later steps keep this score
                scores, boxes = best(
                    verdicts.logits.sigmoid().reshape(boxes.shape[:2]), boxes, boxes.shape[1]
                )
            scores = scores * survivors(boxes, overlap)
            if step is not self.steps[-1]:
                scores, boxes = best(scores, boxes, self.architecture.people)
        return scores, boxes, entering

    def describe(self, maps: Tensor, boxes: Tensor) -> Tensor:
        """The two embeddings of each box, together of unit length: BN×512."""
        regions = self.pool(maps, boxes)
        return functional.normalize(torch.cat([step(regions).embeddings for step in self.steps[1:]], 1))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """A detector bundle's `scores` and `boxes`."""
        scores, boxes, _ = self.detect(self.backbone(pictures))
        return scores[..., None], boxes / self.frame.repeat(2)
