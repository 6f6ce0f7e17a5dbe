"""Turns vectors into codes of 32 bytes, from which a cosine can be estimated to about 0.02."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from resight.likeness import Floats

Codes = NDArray[np.uint8]

AXES = 128  # the principal components that a code describes
PAIRS, BITS = AXES // 2, 4
CODE_BYTES = PAIRS * BITS // 8

# The widest axis shares its four bits with the narrowest, and so on inwards.
_PAIRED = np.stack([np.arange(PAIRS), AXES - 1 - np.arange(PAIRS)], 1).ravel()


@dataclass(frozen=True)
class Codebook:
    """faiss takes 0.2 s to import, so only the methods that need it do so."""

    centre: Floats
    axes: Floats  # AXES × values, widest first
    spreads: Floats  # along each; queries spread alike, so an error costs most on the widest
    centroids: Floats

    @classmethod
    def train(cls, sample: Floats) -> Codebook:
        import faiss

        centre, kept = sample.mean(0), min(AXES, sample.shape[1])
        moments, directions = np.linalg.eigh(sample.T @ sample / len(sample))
        axes, spreads = np.zeros((AXES, len(centre)), np.float32), np.ones(AXES, np.float32)
        axes[:kept] = directions.T[::-1][:kept]
        spreads[:kept] = np.sqrt(np.maximum(moments[::-1][:kept], 1e-8))
        quantizer = faiss.ProductQuantizer(AXES, PAIRS, BITS)
        quantizer.cp.min_points_per_centroid = 1  # or it writes warnings to standard error
        quantizer.train(_paired((sample - centre) @ axes.T * spreads))
        return cls(centre, axes, spreads, faiss.vector_to_array(quantizer.centroids))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Codebook:
        spreads, centroids, rest = np.split(np.frombuffer(stored, "<f4"), [AXES, AXES + AXES * 2**BITS])
        rows = rest.reshape(AXES + 1, -1)
        return cls(rows[0], rows[1:], spreads, centroids)

    def to_bytes(self) -> bytes:
        parts = self.spreads, self.centroids, self.centre, self.axes.ravel()
        return np.concatenate(parts).astype("<f4").tobytes()

    @cached_property
    def quantizer(self) -> Any:
        """A faiss.ProductQuantizer, whose published types are not those of its Python wrapper."""
        import faiss

        quantizer = faiss.ProductQuantizer(AXES, PAIRS, BITS)
        faiss.copy_array_to_vector(self.centroids, quantizer.centroids)
        return quantizer

    def encode(self, vectors: Floats) -> Codes:
        weighted = _paired((vectors - self.centre) @ self.axes.T * self.spreads)
        return np.asarray(self.quantizer.compute_codes(weighted))

    def mean_of(self, codes: Codes) -> Floats:
        """Of the vectors that they stand for, less the centre."""
        paired = self.quantizer.decode(codes).mean(0)
        return np.asarray(paired / self.spreads[_PAIRED] @ self.axes[_PAIRED], np.float32)

    def project(self, query: Floats) -> Floats:
        """Its product with what the quantizer decodes estimates its product with a centred vector."""
        return _paired(np.vecdot(self.axes, query) / self.spreads)


def _paired(values: Floats) -> Floats:
    return np.ascontiguousarray(values[..., _PAIRED], np.float32)
