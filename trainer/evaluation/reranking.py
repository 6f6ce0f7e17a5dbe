"""k-reciprocal re-ranking (Zhong et al., 2017), with sparse encodings and no N×N matrix."""

from collections.abc import Iterator

import numpy as np
import torch
from scipy import sparse

from resight.inference.embedding import Vectors
from trainer.evaluation.retrieval import QUERIES_AT_ONCE, Places, cosines


def reranked(
    queries: Vectors, gallery: Vectors, *, neighbours: int = 20, averaged: int = 6, original: float = 0.3
) -> Iterator[Vectors]:
    """Each query's similarity to the gallery: one minus the paper's distance. Vectors have unit length.

    `neighbours`, `averaged` and `original` are the paper's k₁, k₂ and λ.
    """
    pooled = gallery if queries is gallery else np.concatenate([queries, gallery])
    nearest, farthest = _neighbourhoods(pooled, max(neighbours + 1, averaged))
    encodings = _encode(pooled, nearest, farthest, neighbours)
    mean = _rows_of(nearest[:, :averaged])
    encodings = sparse.csr_array(mean @ encodings / nearest[:, :averaged].shape[1])
    by_neighbour = encodings[-len(gallery) :].tocsc()
    for query, cosine in enumerate(cosines(queries, gallery)):
        span = slice(*encodings.indptr[query : query + 2])
        others = by_neighbour[:, encodings.indices[span]]
        smaller = np.minimum(others.data, encodings.data[span].repeat(np.diff(others.indptr)))
        shared = np.bincount(others.indices, smaller, len(gallery)).astype(np.float32)
        yield (1 - original) * shared / (2 - shared) + original * (1 - (2 - 2 * cosine) / farthest[query])


def _neighbourhoods(vectors: Vectors, count: int) -> tuple[Places, Vectors]:
    """Each vector's nearest, itself first, and its greatest squared distance."""
    nearest = np.empty((len(vectors), min(count, len(vectors))), np.intp)
    farthest = np.empty(len(vectors), np.float32)
    for start in range(0, len(vectors), QUERIES_AT_ONCE):
        rows = slice(start, start + QUERIES_AT_ONCE)
        block = vectors[rows] @ vectors.T
        farthest[rows] = np.maximum(2 - 2 * block.min(1), 1e-6)
        np.fill_diagonal(block[:, rows], np.inf)
        nearest[rows] = torch.from_numpy(block).topk(nearest.shape[1]).indices.numpy()
    return nearest, farthest


def _rows_of(places: Places) -> sparse.csr_array:
    """Ones at these places of each row."""
    count, width = places.shape
    ones = np.ones(places.size, np.float32)
    return sparse.csr_array((ones, places.ravel(), np.arange(count + 1) * width), (count, count), copy=True)


def _encode(vectors: Vectors, nearest: Places, farthest: Vectors, neighbours: int) -> sparse.csr_array:
    def reciprocal(count: int) -> sparse.csr_array:
        near = _rows_of(nearest[:, : count + 1])
        return sparse.csr_array(near * near.T)

    wide, narrow = reciprocal(neighbours), reciprocal(round(neighbours / 2))
    # For each j in i's set, how much of j's narrower set lies in i's too.
    inside = sparse.csr_array((wide @ narrow.T) * wide)
    inside.data = (3 * inside.data > 2 * narrow.sum(1)[inside.indices]).astype(np.float32)
    members = sparse.csr_array(wide + inside @ narrow)
    members.eliminate_zeros()
    for row, vector in enumerate(vectors):
        span = slice(*members.indptr[row : row + 2])
        weights = np.exp((2 * (vectors[members.indices[span]] @ vector) - 2) / farthest[row])
        members.data[span] = weights / weights.sum()
    return members
