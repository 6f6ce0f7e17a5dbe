"""The shipped embedder as served, on the test part of each data set given."""

import argparse
import time
from pathlib import Path

from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.inference.models import Models
from trainer.datasets import load_dataset
from trainer.evaluation.embedding import embed_retrieval
from trainer.evaluation.retrieval import score


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path, metavar="DIR")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    model = Models(options.device).embedder(find_bundle(SHIPPED_EMBEDDER, "embedder"))
    print(f"{model.engine.bundle} in {model.engine.precision}\n")
    print(
        "| Set | Queries | Gallery | Rank-1 | Rank-5 | mAP | Crops a second |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for dataset in map(load_dataset, options.datasets):
        test, start = dataset.as_crops().test, time.perf_counter()
        vectors = embed_retrieval(model.embed, test)
        rate = len({*test.queries, *test.gallery}) / (time.perf_counter() - start)
        scores = score(*vectors, test)
        figures = " | ".join(f"{value:.1f}" for value in (scores.rank(1), scores.rank(5), scores.mean_ap))
        print(
            f"| {dataset.name} | {len(scores.outcomes):,} | {len(test.gallery):,} | {figures} | {rate:.0f} |"
        )


if __name__ == "__main__":
    main()
