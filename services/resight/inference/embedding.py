"""Turns crops into unit vectors whose dot product says how alike they look."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from resight.inference.engine import Engine
from resight.inference.fitting import stretched
from resight.pictures import Picture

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
        return unit(self.engine.run(stretched(crops, size.height, size.width))["vectors"])
