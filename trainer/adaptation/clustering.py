"""Guesses which tracks show the same subject."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from resight.inference.embedding import Vectors, unit
from trainer.adaptation.tracks import Track
from trainer.evaluation.reranking import encode, jaccard_rows

# The paper's k₁ of 30 and k₂ of 6 count crops. A track stands for about five.
_NEIGHBOURS, _AVERAGED = 6, 2
_FURTHEST = 0.6  # Jaccard distance: DBSCAN's ε
_CERTAIN = 8  # deviations of similarity
_ALL_BUT_THE_SAME = 0.8  # a similarity, for sites so small that those deviations exceed it
_SHRINKAGE = 4  # mean variances, added to each before whitening


def cluster(vectors: Vectors, tracks: Sequence[Track]) -> NDArray[np.intp]:
    """A label for each track's vector. Tracks that share a frame never get the same one.

    DBSCAN with a minimum of two joins whatever is linked. Here the closest links go first, so that one
    which would join a forbidden pair, however indirectly, can be refused.
    """
    cameras = np.array([track.camera for track in tracks])
    groups = DisjointSet(range(len(tracks)))
    for _, first, second in sorted(_links(_without_cameras(vectors, cameras), cameras), reverse=True):
        if not groups.connected(first, second) and not any(
            tracks[a].shares_a_frame(tracks[b]) for a in groups.subset(first) for b in groups.subset(second)
        ):
            groups.merge(first, second)
    return np.unique([groups[n] for n in range(len(tracks))], return_inverse=True)[1]


def _without_cameras(vectors: Vectors, cameras: NDArray[np.intp]) -> Vectors:
    """Takes out each camera's mean, then plays down the directions that vary most."""
    centred = vectors.copy()
    for camera in np.unique(cameras):
        own = vectors[cameras == camera]
        centred[cameras == camera] -= (own.sum(0) + vectors.mean(0)) / (len(own) + 1)
    centred = unit(centred)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
    return unit(centred @ axes / np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-9))


def _links(vectors: Vectors, cameras: NDArray[np.intp]) -> Iterator[tuple[float, int, int]]:
    """Close pairs that are also beyond doubt, or else each other's best in two different cameras."""
    encodings, _ = encode(vectors, neighbours=_NEIGHBOURS, averaged=_AVERAGED)
    deviation = float(np.linalg.norm(vectors.T @ vectors)) / len(vectors)  # the root mean square of all pairs
    certain = min(_CERTAIN * deviation, _ALL_BUT_THE_SAME)
    best: set[tuple[int, int]] = set()
    for first, overlaps in enumerate(jaccard_rows(encodings, encodings)):
        similarities = vectors @ vectors[first]
        for second in np.flatnonzero(overlaps >= 1 - _FURTHEST).tolist():
            if similarities[second] >= similarities[cameras == cameras[second]].max():
                best.add((first, second))
            if second < first and (
                similarities[second] > certain or {(first, second), (second, first)} <= best
            ):
                yield float(similarities[second]), first, second
