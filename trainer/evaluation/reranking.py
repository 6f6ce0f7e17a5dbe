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
    encodings, farthest = encode(pooled, neighbours=neighbours, averaged=averaged)
    overlaps = jaccard_rows(encodings[: len(queries)], encodings[-len(gallery) :])
    for query, (overlap, cosine) in enumerate(zip(overlaps, cosines(queries, gallery), strict=True)):
        yield (1 - original) * overlap + original * (1 - (2 - 2 * cosine) / farthest[query])


def encode(vectors: Vectors, *, neighbours: int, averaged: int) -> tuple[sparse.csr_array, Vectors]:
    """Each vector's weights on its k-reciprocal neighbours, and its greatest squared distance."""
    nearest, farthest = _neighbourhoods(vectors, max(neighbours + 1, averaged))
    encodings, averaging = _encode(vectors, nearest, farthest, neighbours), nearest[:, :averaged]
    return sparse.csr_array(_rows_of(averaging) @ encodings / averaging.shape[1]), farthest


def jaccard_rows(queries: sparse.csr_array, gallery: sparse.csr_array) -> Iterator[Vectors]:
    """Each encoding's Jaccard similarity to each of the gallery's."""
    by_neighbour = gallery.tocsc()
    for query in range(queries.shape[0]):
        span = slice(*queries.indptr[query : query + 2])
        others = by_neighbour[:, queries.indices[span]]
        smaller = np.minimum(others.data, queries.data[span].repeat(np.diff(others.indptr)))
        shared = np.bincount(others.indices, smaller, gallery.shape[0]).astype(np.float32)
        yield shared / (2 - shared)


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
