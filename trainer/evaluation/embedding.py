"""Vectors for the crops of a data set."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from resight.errors import InputError
from resight.inference.embedding import Vectors, unit
from resight.inference.fitting import stretched
from resight.pictures import Picture
from trainer.datasets.labelled import Crop, Retrieval
from trainer.models.embedder import Embedder

Embed = Callable[[Sequence[Picture]], Vectors]

_CROPS_AT_ONCE = 64


def embed_with(model: Embedder, device: torch.device) -> Embed:
    """PyTorch's counterpart of a served embedder."""
    size = model.architecture
    model.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]

    @torch.no_grad()
    def embed(crops: Sequence[Picture]) -> Vectors:
        batch = stretched(crops, size.height, size.width)
        return unit(model(torch.from_numpy(batch).to(device)).cpu().numpy())

    return embed


def embed_retrieval(embed: Embed, retrieval: Retrieval) -> tuple[Vectors, Vectors]:
    """The vectors of the queries and of the gallery."""
    if not retrieval.queries or not retrieval.gallery:
        raise InputError("The data set lacks this part: it holds no query or no gallery.")
    queries = embed_crops(embed, retrieval.queries)
    same = retrieval.gallery is retrieval.queries
    return queries, queries if same else embed_crops(embed, retrieval.gallery)


def embed_crops(embed: Embed, crops: Sequence[Crop]) -> Vectors:
    for start in range(0, len(crops), _CROPS_AT_ONCE):
        batch = embed([crop.read() for crop in crops[start : start + _CROPS_AT_ONCE]])
        if start == 0:
            vectors = np.empty((len(crops), batch.shape[1]), np.float32)
        vectors[start : start + len(batch)] = batch
    return vectors
