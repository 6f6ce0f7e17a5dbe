"""Embedders as served, side by side on the same crops: the test part of each data set, then the footage."""

import argparse
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import footage
from benchmarks.crop_vectors import crops_in, vectors_of
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.inference.embedding import EmbeddingModel, Vectors
from resight.inference.models import Models
from resight.likeness import FALSE_MATCH_RATE, moved_threshold, without_colour
from resight.vocabulary import Kind
from trainer.datasets import load_dataset
from trainer.datasets.labelled import Crop, CropSet, Retrieval
from trainer.evaluation.no_match import camera_scores
from trainer.evaluation.retrieval import Scores, score, score_rows

Row = tuple[str, str]

_PETS_FPS = 7  # as filmed


def figures(scores: Scores) -> str:
    return f"{scores.rank(1):.1f} / {scores.mean_ap:.1f}"


def dataset_rows(model: EmbeddingModel, dataset: CropSet) -> Iterator[Row]:
    test, manifest = dataset.test, model.engine.bundle.manifest
    if dataset.kind not in manifest.thresholds:
        return
    queries, gallery = vectors_of(model, test.queries), vectors_of(model, test.gallery)
    yield dataset.name, figures(score(queries, gallery, test))
    if dataset.kind not in manifest.strangers:
        return
    cameras, strangers = [crop.camera for crop in test.gallery], manifest.strangers[dataset.kind]
    rows = (camera_scores(gallery @ query, cameras, strangers) for query in queries)
    yield f"{dataset.name}, by score", figures(score_rows(rows, test))
    for size in sorted({min(size, len(gallery)) for size in (1000, 10000)}):
        yield f"{dataset.name}, among {size:,}", open_set(model, dataset.kind, test, queries, gallery, size)
    if dataset.kind == "person" and len(gallery) <= 1000:
        queries, gallery = (
            vectors_of(model, crops, without_colour) for crops in (test.queries, test.gallery)
        )
        yield f"{dataset.name}, grey", open_set(model, "person", test, queries, gallery, 1000, grey=True)


def open_set(
    model: EmbeddingModel,
    kind: Kind,
    test: Retrieval,
    queries: Vectors,
    gallery: Vectors,
    size: int,
    *,
    grey: bool = False,
) -> str:
    """Each query meets up to `size` crops of others; then those and one of its own from another camera."""
    manifest, random = model.engine.bundle.manifest, np.random.default_rng(0)
    identities, cameras = (
        np.array([getattr(c, name) for c in test.gallery]) for name in ("identity", "camera")
    )
    outcomes = []
    for query, vector in zip(test.queries, queries, strict=True):
        own = np.flatnonzero((identities == query.identity) & (cameras != query.camera))
        others = random.permutation(np.flatnonzero(identities != query.identity))[:size]
        if len(own):
            places = np.append(others, random.choice(own))
            cosines, strangers = (gallery @ vector)[places], manifest.strangers[kind]
            absent = camera_scores(cosines[:-1], cameras[others], strangers, grey=grey).max()
            present = camera_scores(cosines, cameras[places], strangers, grey=grey)[-1]
            threshold = moved_threshold(manifest.thresholds[kind], size=len(others))
            outcomes.append((absent, present, threshold, cosines[:-1].max(), cosines[-1]))
    absent, present, threshold, absent_cosine, present_cosine = np.transpose(outcomes)
    by_score, by_cosine = (
        np.mean(found > np.quantile(false, 1 - FALSE_MATCH_RATE))
        for false, found in ((absent, present), (absent_cosine, present_cosine))
    )
    return (
        f"false {np.mean(absent >= threshold):.1%}, found {np.mean(present >= threshold):.1%}; "
        f"at 5%, {by_score:.1%} by score, {by_cosine:.1%} by cosine"
    )


@cache
def footage_crops() -> dict[str, list[Crop]]:
    pets = crops_in(footage.pets(), fps=_PETS_FPS, every=7)
    later = [crop for crop in pets if round(crop.seconds * _PETS_FPS) in footage.PETS_SECOND_HALF]
    return {
        "PETS": pets,
        "PETS, second half": later,
        "TUD-Stadtmitte": crops_in(footage.tud(), fps=25, every=3),
    }


def footage_rows(model: EmbeddingModel) -> Iterator[Row]:
    for name, crops in footage_crops().items():
        vectors = vectors_of(model, crops)
        yield name, figures(score(vectors, vectors, Retrieval.among(crops, gap_seconds=2)))


def crops_a_second(models: list[EmbeddingModel]) -> list[float]:
    """The best of five turns each."""
    pictures, seconds = [crop.read() for crop in footage_crops()["PETS"][:128]], np.empty((5, len(models)))
    for turn, place in np.ndindex(seconds.shape):
        start = time.perf_counter()
        models[place].embed(pictures)
        seconds[turn, place] = time.perf_counter() - start
    return list(len(pictures) / seconds.min(0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", type=Path, metavar="DIR")
    parser.add_argument("--bundle", action="append", type=Path, help="repeatable; the shipped one if omitted")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    datasets, loaded = (
        [load_dataset(folder).as_crops() for folder in options.datasets],
        Models(options.device),
    )
    models = [loaded.embedder(find_bundle(each, "embedder")) for each in options.bundle or [SHIPPED_EMBEDDER]]
    columns = [
        {
            **dict(row for dataset in datasets for row in dataset_rows(model, dataset)),
            **dict(footage_rows(model)),
        }
        for model in models
    ]
    for column, rate in zip(columns, crops_a_second(models), strict=True):
        column["Crops a second"] = f"{rate:.0f}"
    names = [f"{model.engine.bundle} in {model.engine.precision}" for model in models]
    print(f"| Rank-1 / mAP | {' | '.join(names)} |\n|---|{'--:|' * len(models)}")
    for title in dict.fromkeys(title for column in columns for title in column):
        print(f"| {title} | {' | '.join(column.get(title, '') for column in columns)} |")


if __name__ == "__main__":
    main()
