"""The standard re-identification protocol: CMC and mAP for single queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from resight.errors import InputError
from resight.inference.embedding import Vectors, unit
from resight.pictures import Picture, read_picture, resize
from trainer.datasets.labelled import Crop, Retrieval
from trainer.models.transformer import TransformerEmbedder

Embed = Callable[[Sequence[Picture]], Vectors]

_CROPS_AT_ONCE = 64
_QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class Scores:
    """Percentages."""

    rank1: float
    rank5: float
    mean_ap: float
    queries: int
    skipped: int  # queries with no match in another camera

    def __str__(self) -> str:
        skipped = f", {self.skipped} without a match skipped" if self.skipped else ""
        return (
            f"rank-1 {self.rank1:.1f}, rank-5 {self.rank5:.1f}, mAP {self.mean_ap:.1f} "
            f"({self.queries} queries{skipped})"
        )


def embed_with(model: TransformerEmbedder, device: torch.device) -> Embed:
    """PyTorch's float32 counterpart of a served embedder."""
    size = model.architecture
    model.to(device).eval()

    @torch.inference_mode()
    def embed(crops: Sequence[Picture]) -> Vectors:
        batch = np.stack([resize(crop, height=size.height, width=size.width) for crop in crops])
        return unit(model(torch.from_numpy(batch).to(device)).cpu().numpy())

    return embed


def embed_retrieval(embed: Embed, retrieval: Retrieval) -> tuple[Vectors, Vectors]:
    """The vectors of the queries and of the gallery."""
    if not retrieval.queries or not retrieval.gallery:
        raise InputError("The data set is too small to have this part: it holds no query or no gallery.")

    def embed_all(crops: list[Crop]) -> Vectors:
        batches = (crops[start : start + _CROPS_AT_ONCE] for start in range(0, len(crops), _CROPS_AT_ONCE))
        return np.concatenate([embed([read_picture(crop.path) for crop in batch]) for batch in batches])

    queries = embed_all(retrieval.queries)
    return queries, queries if retrieval.gallery is retrieval.queries else embed_all(retrieval.gallery)


def evaluate(embed: Embed, retrieval: Retrieval) -> Scores:
    return score(*embed_retrieval(embed, retrieval), retrieval)


def score(queries: Vectors, gallery: Vectors, retrieval: Retrieval) -> Scores:
    identities = np.array([crop.identity for crop in retrieval.gallery])
    cameras = np.array([crop.camera for crop in retrieval.gallery])
    first_ranks, precisions = [], []
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        rows = slice(start, start + _QUERIES_AT_ONCE)
        for query, similarities in zip(retrieval.queries[rows], queries[rows] @ gallery.T, strict=True):
            same = identities == query.identity
            counted = ~(same & (cameras == query.camera))
            ranks = _ranks(similarities[counted], same[counted])
            if len(ranks):
                first_ranks.append(ranks[0])
                precisions.append((np.arange(1, len(ranks) + 1) / ranks).mean())
    if not first_ranks:
        raise InputError("No query has a match in another camera, so the protocol cannot score this set.")
    return Scores(
        rank1=100 * float(np.mean(np.array(first_ranks) <= 1)),
        rank5=100 * float(np.mean(np.array(first_ranks) <= 5)),
        mean_ap=100 * float(np.mean(precisions)),
        queries=len(first_ranks),
        skipped=len(queries) - len(first_ranks),
    )


def _ranks(similarities: Vectors, matches: NDArray[np.bool_]) -> NDArray[np.integer]:
    """The matches' ranks from 1, ascending, with ties in gallery order."""
    # What is less similar than the worst match cannot change a rank, and is most of the gallery.
    contenders = similarities >= similarities[matches].min(initial=np.inf)
    order = np.argsort(-similarities[contenders], kind="stable")
    return np.flatnonzero(matches[contenders][order]) + 1


def match_threshold(
    queries: Vectors, gallery: Vectors, retrieval: Retrieval, false_match_rate: float
) -> float:
    """The similarity that this share of pairs of different identities exceeds."""
    asked, stored = (
        np.array([crop.identity for crop in side]) for side in (retrieval.queries, retrieval.gallery)
    )
    return float(np.quantile((queries @ gallery.T)[asked[:, None] != stored], 1 - false_match_rate))
