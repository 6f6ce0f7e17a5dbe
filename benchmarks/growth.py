"""The CPU time and peak memory of whole commands, on a job and on one ten times as large."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.footage import data_folder, pets
from benchmarks.made_footage import repeated
from benchmarks.process import Cost, run_resight
from benchmarks.search_gallery import write_gallery
from benchmarks.search_vectors import START_NS, Batch
from resight.inference.embedding import unit
from resight.matcher.spaces import embedders_for
from resight.pictures import encode_jpeg
from resight.samples import sample_crops
from resight.wire import SECOND

_SIGHTINGS, _CAMERAS, _VALUES = 20_000, 30, 768


def index_video(scratch: Path, times: int) -> Cost:
    video = repeated(pets().path, times, scratch / f"{times}.avi")
    return run_resight("index", video, "--data", scratch / f"video {times}")


def index_cameras(scratch: Path, times: int) -> Cost:
    clip = data_folder() / "clips/car-detection.mp4"
    videos = [shutil.copy(clip, scratch / f"road {number}.mp4") for number in range(4 * times)]
    return run_resight("index", *videos, "--data", scratch / f"cameras {times}")


def fill(folder: Path, count: int) -> None:
    """Its vectors are random, which leaves the index the least to skip."""
    random = np.random.default_rng(0)
    batches = (
        Batch(
            unit(random.standard_normal((len(ids), _VALUES), np.float32)),
            ids % _CAMERAS,
            np.zeros(len(ids), bool),
            START_NS + ids * SECOND,
            ids,
        )
        for ids in np.arange(count).reshape(-1, 2000)
    )
    write_gallery(folder, batches, embedders_for(folder, None, settle=True)["person"].manifest.fingerprint)


def on_gallery(scratch: Path, *arguments: object, times: int) -> Cost:
    folder = scratch / f"gallery {times}"
    if not folder.exists():
        with ProcessPoolExecutor(1) as pool:  # or each command would inherit this process's peak memory
            pool.submit(fill, folder, times * _SIGHTINGS).result()
    return run_resight(*arguments, "--data", folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a word in the jobs' titles, such as sightings")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (query := scratch / "query.jpg").write_bytes(encode_jpeg(sample_crops()[0], longest_side=256))
        run_resight("index", query.parent, "--data", scratch / "warm")  # prepares the engines
        gallery = partial(partial, on_gallery, scratch)
        jobs: dict[str, Callable[..., Cost]] = {
            "Index PETS": partial(index_video, scratch),
            "Index 4 cameras": partial(index_cameras, scratch),
            f"Search {_SIGHTINGS:,} sightings": gallery("search", query, "--crop", "--kind=person"),
            "Export those sightings": gallery("export", "--format=jsonl"),
            "Erase one of those sightings": gallery("erase", f"--sighting={1:016x}"),
        }
        print(
            "| Job | CPU seconds | Ten times the job | Peak MB | Ten times the job |\n|---|--:|--:|--:|--:|"
        )
        for title, job in jobs.items():
            if only not in title:
                continue
            small, large = job(times=1), job(times=10)
            print(
                f"| {title} | {small.cpu_seconds:.1f} | {large.cpu_seconds:.1f} "
                f"| {small.peak_megabytes:,.0f} | {large.peak_megabytes:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
