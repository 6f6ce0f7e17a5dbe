"""Adapts a bundle to a data set's training pictures, with their identities hidden, and scores both bundles.

Each person's pictures in one camera become a track, as a tracker would give them. Nothing ties two cameras.
"""

import argparse
import hashlib
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.embedder import dataset_rows
from resight.detector.views import MAX_VIEWS
from resight.inference.bundle import Bundle
from resight.inference.models import Models
from trainer.adaptation.site import adapt
from trainer.adaptation.tracks import Track
from trainer.datasets import load_dataset
from trainer.datasets.labelled import CropSet
from trainer.devices import keep_freed_memory, torch_device


def tracks_of(dataset: CropSet) -> list[Track]:
    grouped = defaultdict(list)
    for crop in dataset.train:
        id = hashlib.sha256(f"{crop.identity} {crop.camera}".encode()).hexdigest()
        grouped[id].append(crop._replace(identity=id))
    return [
        Track(id, crops[0].camera, (0, 0), id, crops[:MAX_VIEWS]) for id, crops in sorted(grouped.items())
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--device", type=torch_device, default="cpu")
    options = parser.parse_args()
    keep_freed_memory()
    dataset, start = load_dataset(options.dataset).as_crops(), time.perf_counter()
    trial = adapt(
        Bundle.open(options.bundle),
        tracks_of(dataset),
        dataset.kind,
        options.out,
        options.device,
        options.set,
    )
    print(f"{trial} in {(time.perf_counter() - start) / 60:.0f} minutes")
    for folder in [options.bundle, options.out][: 1 + trial.improved]:
        print(folder, dict(dataset_rows(Models().embedder(Bundle.open(folder)), dataset)))


if __name__ == "__main__":
    main()
