"""OIM: classification against remembered embeddings instead of learned weights."""

import torch
from torch import Tensor, nn
from torch.nn import functional

UNLABELLED = -1  # a person with no identity

_SCALE = 30


class InstanceMatching(nn.Module):
    memory: Tensor  # a row for each identity, then a circular queue of unlabelled people
    oldest: Tensor

    def __init__(self, identities: int, queue: int, width: int) -> None:
        super().__init__()
        self.identities, self.queue = identities, queue
        self.register_buffer("memory", torch.zeros(identities + queue, width))
        self.register_buffer("oldest", torch.tensor(0))

    def forward(self, embeddings: Tensor, labels: Tensor) -> Tensor:
        with torch.autocast(embeddings.device.type, enabled=False):
            return labelled_cross_entropy(_SCALE * embeddings @ self.memory.T, labels)

    @torch.no_grad()
    def remember(self, embeddings: Tensor, labels: list[int]) -> None:
        oldest = int(self.oldest)
        for embedding, label in zip(embeddings.to(self.memory.device), labels, strict=True):
            if label != UNLABELLED:
                self.memory[label] = functional.normalize(self.memory[label] + embedding, dim=0)
            elif self.queue:
                self.memory[self.identities + oldest] = embedding
                oldest = (oldest + 1) % self.queue
        self.oldest.fill_(oldest)


def labelled_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """The mean over labelled rows, and zero if there are none."""
    total = functional.cross_entropy(logits, labels, ignore_index=UNLABELLED, reduction="sum")
    return total / (labels != UNLABELLED).sum().clamp(min=1)
