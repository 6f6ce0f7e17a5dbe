"""The evaluator beside torchreid's compiled one, on generated vectors of a real set's size."""

import argparse
import importlib
import resource
import sys
import time
from pathlib import Path

import numpy as np

from resight.inference.embedding import unit
from trainer.datasets.labelled import Crop, Retrieval
from trainer.evaluation.reranking import reranked
from trainer.evaluation.retrieval import cosines, score, score_rows

SIZES = {"market": (3368, 15913, 750, 6), "msmt17": (11659, 82161, 3060, 15)}


def generate(size: str, width: int, noise: float) -> tuple[np.ndarray, np.ndarray, Retrieval]:
    *counts, identities, cameras = SIZES[size]
    random = np.random.default_rng(0)
    people = random.standard_normal((identities, width), np.float32)
    vectors, crops = [], []
    for count in counts:
        labels = random.integers((identities, cameras), size=(count, 2))
        vectors.append(
            unit(people[labels[:, 0]] + noise * random.standard_normal((count, width), np.float32))
        )
        crops.append([Crop(Path(), str(who), int(camera)) for who, camera in labels])
    return *vectors, Retrieval(*crops)


def beside_torchreid(folder: Path, similarities: np.ndarray, retrieval: Retrieval) -> None:
    sys.path.insert(0, str(folder))
    peer = importlib.import_module("rank_cy").evaluate_cy
    sides = retrieval.queries, retrieval.gallery
    labels = [np.array([int(crop[field]) for crop in side]) for field in (1, 2) for side in sides]
    distances, ours, theirs = -similarities, [], []
    for _ in range(3):
        start = time.perf_counter()
        scores = score_rows(similarities, retrieval)
        middle = time.perf_counter()
        cmc, mean_ap = peer(distances, *labels, 50, False)
        ours.append(middle - start)
        theirs.append(time.perf_counter() - middle)
    print(f"Resight    {min(ours):.3f} s, rank-1 {scores.rank(1):.4f}, mAP {scores.mean_ap:.4f}")
    print(f"torchreid  {min(theirs):.3f} s, rank-1 {100 * cmc[0]:.4f}, mAP {100 * mean_ap:.4f}")
    print(f"Ratio      {min(theirs) / min(ours):.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="market")
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--noise", type=float, default=2.3, help="More makes a weaker model.")
    parser.add_argument("--rerank", action="store_true")
    parser.add_argument("--torchreid", type=Path, help="The folder of its compiled rank_cy module.")
    options = parser.parse_args()
    queries, gallery, retrieval = generate(options.size, options.width, options.noise)
    if options.torchreid:
        return beside_torchreid(options.torchreid, queries @ gallery.T, retrieval)
    start = time.perf_counter()
    scores = score(queries, gallery, retrieval, reranked if options.rerank else cosines)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return print(f"{scores} in {time.perf_counter() - start:.1f} s and {peak:.2f} GB")


if __name__ == "__main__":
    main()
