"""A bundle's vectors for labelled crops. They are kept in `runs/vectors`, since several tables need them."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from benchmarks.footage import Footage
from resight.boxes import cut, from_xywh
from resight.inference.embedding import EmbeddingModel, Vectors
from resight.pictures import Picture, encode_jpeg
from trainer.datasets.labelled import Crop
from trainer.evaluation.embedding import embed_crops


def vectors_of(
    model: EmbeddingModel, crops: Sequence[Crop], change: Callable[[Picture], Picture] = np.asarray
) -> Vectors:
    inputs = model.space, model.engine.precision, change.__name__, [(c.path.name, c.box) for c in crops]
    path = Path("runs", "vectors", f"{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}.npy")
    if not path.exists():
        vectors = embed_crops(lambda pictures: model.embed(map(change, pictures)), crops)
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, vectors)
    return np.asarray(np.load(path))


def crops_in(footage: Footage, *, fps: float, every: int) -> list[Crop]:
    """The labelled boxes of every so many frames. Someone who returns keeps their identity."""
    crops = []
    for number, picture in enumerate(footage.frames(), 1):
        for _, track, *box in footage.labels[footage.labels[:, 0] == number] if number % every == 0 else ():
            if (crop := cut(picture, from_xywh(box))).size:
                name, person = Path(f"{footage.name}-{number}-{track}"), footage.returning.get(track, track)
                crops.append(
                    Crop(name, str(person), 0, number / fps, jpeg=encode_jpeg(crop, longest_side=256))
                )
    return crops
