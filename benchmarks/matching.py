"""What each part of a search adds, on a data set's test part. A sighting is one person in one camera."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.crop_vectors import vectors_of
from benchmarks.embedder import figures
from resight.detector.views import MAX_VIEWS
from resight.embedded.searching import EXPANDED_BY, expanded
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.inference.embedding import Vectors, unit
from resight.inference.models import Models
from resight.likeness import moved_threshold
from trainer.datasets import load_dataset
from trainer.datasets.labelled import Crop, Retrieval
from trainer.datasets.partial import with_half_queries
from trainer.evaluation.no_match import camera_scores
from trainer.evaluation.retrieval import score, score_rows


def by_sighting(crops: Sequence[Crop]) -> list[list[int]]:
    places = defaultdict(list)
    for place, crop in enumerate(crops):
        places[crop.identity, crop.camera].append(place)
    return list(places.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, metavar="DIR")
    parser.add_argument("--bundle", type=Path, default=SHIPPED_EMBEDDER)
    options = parser.parse_args()
    dataset, bundle = load_dataset(options.dataset).as_crops(), find_bundle(options.bundle, "embedder")
    model, crops = Models().embedder(bundle), dataset.test.gallery
    sightings, vectors = (
        [each for each in by_sighting(crops) if crops[each[0]].identity != "0000"],
        vectors_of(model, crops),
    )
    test = Retrieval.among([crops[places[0]] for places in sightings])
    cameras, strangers = (
        np.array([crop.camera for crop in test.gallery]),
        bundle.manifest.strangers[dataset.kind],
    )
    threshold = moved_threshold(bundle.manifest.thresholds[dataset.kind], size=len(sightings))

    def means(views: int) -> Vectors:
        return unit(np.array([vectors[places[:views]].mean(0) for places in sightings]))

    def searched(queries: Vectors, *, rerank: bool = False) -> str:
        rows = []
        for own, query in enumerate(queries):
            row = camera_scores(gallery @ query, cameras, strangers)
            row[own] = -1  # the query's own sighting is not in the gallery
            if rerank and (likely := [n for n in np.argsort(-row)[:EXPANDED_BY] if row[n] >= threshold]):
                row = camera_scores(
                    gallery @ expanded([query], [*gallery[likely]]), cameras, strangers.for_averaged_query()
                )
            rows.append(row)
        return figures(score_rows(rows, test))

    single, gallery = means(1), means(MAX_VIEWS)
    print(f"{bundle} on {len(sightings)} sightings of {dataset.name}\n\n| Search | Rank-1 / mAP |\n|---|--:|")
    for title, result in {
        "One view each, by cosine": figures(score(single, single, test)),
        f"{MAX_VIEWS} views of each sighting": figures(score(single, gallery, test)),
        "and by score: the default": searched(single),
        "`--rerank`": searched(single, rerank=True),
        "Two pictures": searched(means(2)),
        "`--sighting`": searched(gallery),
        "One picture's upper half": searched(vectors_of(model, with_half_queries(test).queries)),
    }.items():
        print(f"| {title} | {result} |")


if __name__ == "__main__":
    main()
