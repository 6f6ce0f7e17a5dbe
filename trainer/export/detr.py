"""DETR as it is served: for pictures of any size, small ones included."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from resight.importing.classes import KIND_CLASSES
from resight.inference.fitting import GREY
from trainer.models.normalise import Normalise

_CANVAS = (384, 512)  # pixels
_FILLER_EVERY = 3  # with one cell in five, boxes are already less exact
_IGNORED = -1e4  # as an attention logit; it must fit in float16


class KindDetector(nn.Module):
    """Sums the probabilities of a kind's classes: a van is a vehicle even when torn between car and truck.

    DETR places a box by comparing it with the rest of the picture, and fails on a picture of only a few
    cells. So a small picture is shown to the transformer in the middle of a grey canvas. The canvas costs
    little: its features are constants, and a third of its cells are enough.
    """

    membership: Tensor
    filler: Tensor
    filler_places: Tensor
    frequencies: Tensor

    def __init__(self, model: Any, normalise: Normalise) -> None:
        super().__init__()
        self.normalise = normalise
        self.model = model
        self.depth: int = model.config.decoder_layers
        labels = [str(label).lower() for _, label in sorted((model.config.id2label or {}).items())]
        known = {kind: sorted(names.intersection(labels)) for kind, names in KIND_CLASSES.items()}
        self.classes = {kind: names for kind, names in known.items() if names}
        rows = [[label in names for names in self.classes.values()] for label in [*labels, "no object"]]
        self.register_buffer("membership", torch.tensor(rows, dtype=torch.float32))
        self.register_buffer(
            "frequencies", 2 * math.pi * 1e4 ** -torch.arange(0, 1, 4 / model.config.d_model)
        )

        with torch.no_grad():
            blank = self._features(torch.full((1, *_CANVAS, 3), GREY))
        self._canvas = blank.shape[:1:-1]  # cells across and down
        cells = _cells(blank)
        kept = cells.sum(1) % _FILLER_EVERY == 0
        self.register_buffer("filler", blank.flatten(2).mT[:, kept])
        self.register_buffer("filler_places", (cells[kept] + 1) / torch.tensor(self._canvas))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        features = self._features(pictures)
        cells = _cells(features)
        extent = cells[-1] + 1
        canvas = torch.maximum(extent, torch.tensor(self._canvas, dtype=extent.dtype))
        corner = ((canvas - extent) / 2).floor()
        # A cell's place is its far corner, as a fraction of the canvas.
        places = torch.cat([(corner + cells + 1) / canvas, self.filler_places])
        within = self.filler_places * canvas - corner
        covered = ((within > 0.25) & (within < extent + 0.25)).float().amin(1)
        weights = math.log(_FILLER_EVERY) + _IGNORED * covered  # each stands for those left out, too
        mask = torch.cat([torch.zeros_like(cells[:, 0]), weights])
        tokens = torch.cat([features.flatten(2).mT, self.filler.expand(pictures.shape[0], -1, -1)], 1)

        found = self._transform(tokens, self._encoded(places), mask[None, None, None])
        scores = (self.model.class_labels_classifier(found).softmax(-1)[..., None] * self.membership).sum(-2)
        centres, sizes = self.model.bbox_predictor(found).sigmoid().chunk(2, -1)
        sides = [(side * canvas - corner) / extent for side in (centres - sizes / 2, centres + sizes / 2)]
        return scores, torch.cat(sides, -1)

    def _features(self, pictures: Tensor) -> Tensor:
        maps, _ = self.model.model.backbone(self.normalise(pictures), torch.ones_like(pictures[..., 0]))[-1]
        projected: Tensor = self.model.model.input_projection(maps)
        return projected

    def _encoded(self, places: Tensor) -> Tensor:
        """DETR's sines and cosines, y before x: 1×N×width."""
        angles = torch.stack([places[:, 1], places[:, 0]], 1)[..., None] * self.frequencies
        return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[None]

    def _transform(self, tokens: Tensor, positions: Tensor, mask: Tensor) -> Tensor:
        detr = self.model.model
        for layer in detr.encoder.layers:
            tokens = layer(tokens, mask, positions)
        queries = detr.query_position_embeddings.weight[None]
        found = torch.zeros_like(queries).expand(tokens.shape[0], -1, -1)
        for layer in detr.decoder.layers[: self.depth]:
            found = layer(found, None, positions, queries, tokens, mask)
        normalised: Tensor = detr.decoder.layernorm(found)
        return normalised


def _cells(features: Tensor) -> Tensor:
    """The column and row of each cell of B×C×H×W, in reading order."""
    rows, columns = (torch.arange(count, dtype=torch.float32) for count in features.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1).flatten(0, 1)
