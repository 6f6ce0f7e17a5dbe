"""Turns crops into unit vectors whose dot product says how alike they look."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from resight.inference.engine import Engine
from resight.pictures import Picture, resize

Vectors = NDArray[np.float32]


def unit(vectors: Vectors) -> Vectors:
    return np.asarray(
        vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12), np.float32
    )


class EmbeddingModel:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.space = engine.bundle.manifest.fingerprint

    def embed(self, crops: Iterable[Picture]) -> Vectors:
        size = self.engine.bundle.manifest.preprocessing
        batch = np.stack([resize(crop, height=size.height, width=size.width) for crop in crops])
        return unit(self.engine.run(batch)["vectors"])
