"""What training minimises."""

from torch import Tensor, nn
from torch.nn import functional

from resight_kernels.torch import batch_hard_triplet_loss
from trainer.models.transformer import TransformerEmbedder
from trainer.recipe import Losses


class Objective(nn.Module):
    """Triplet loss before the model's neck, and smoothed cross-entropy after it."""

    def __init__(self, model: TransformerEmbedder, identities: int, losses: Losses) -> None:
        super().__init__()
        self.model = model
        self.classifier = nn.Linear(model.dimensions, identities, bias=False)
        nn.init.normal_(self.classifier.weight, std=0.001)
        self._losses = losses

    def forward(self, pictures: Tensor, labels: Tensor) -> Tensor:
        pooled = self.model.pooled(pictures).float()
        logits = self.classifier(self.model.neck(pooled))
        identity = functional.cross_entropy(logits, labels, label_smoothing=self._losses.label_smoothing)
        triplet = batch_hard_triplet_loss(pooled, labels, margin=self._losses.triplet_margin)
        return identity + self._losses.triplet_weight * triplet
