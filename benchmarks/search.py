"""One search in a large made-up gallery: its time beside faiss's exact index, and what it keeps of the best.

The gallery is made on the first run with a FOLDER, and used again by later runs with the same options.
"""

import argparse
import multiprocessing
import os
import resource
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import faiss
import msgspec
import numpy as np

from benchmarks.search_gallery import Oracle, camera_name, write_gallery
from benchmarks.search_vectors import SPAN_NS, START_NS, Batch, Crowd
from resight.inference.bundle import Bundle
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.inference.embedding import Vectors
from resight.likeness import Strangers
from resight.matcher.database import DATABASE
from resight.matcher.gallery import Gallery
from resight.matcher.spaces import embedders_for
from resight.v1.matcher_pb2 import Filter
from resight.v1.shard_pb2 import ScanRequest
from resight.v1.types_pb2 import KIND_PERSON
from resight.wire import SECOND

_TOP = 10
_TIMED_BESIDE_FAISS = 40  # queries; each of faiss's takes a fifth of a second


def filters_for(cameras: int) -> dict[str, Filter]:
    tenth = [camera_name(number) for number in range(0, cameras, 10)]
    middle = (START_NS + SPAN_NS // 2) // SECOND
    since, hour, day = ({"seconds": middle + later} for later in (0, 3600, 86400))
    return {
        "None": Filter(),
        "The later half": Filter(since=since),
        "A tenth of the cameras": Filter(cameras=tenth),
        "One day of 30": Filter(since=since, until=day),
        "Those cameras, for an hour": Filter(cameras=tenth, since=since, until=hour),
    }


def searcher(folder: Path, space: str) -> Callable[[Vectors, Filter, Strangers | None], set[str]]:
    gallery = Gallery(folder)

    def search(query: Vectors, filter: Filter, strangers: Strangers | None) -> set[str]:
        request = ScanRequest(filter=filter, top=_TOP)
        embedding = {"space": space, "vector": query.tolist()}
        request.probes.add(kind=KIND_PERSON, embedding=embedding, strangers=msgspec.to_builtins(strangers))
        return {match.sighting.sighting_id for match in gallery.scan(request).matches}

    return search


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def read_through(folder: Path) -> None:
    """Leaves as much of the gallery in the system's cache as fits there."""
    with (folder / DATABASE).open("rb", buffering=0) as file:
        buffer = bytearray(1 << 20)
        while file.readinto(buffer):
            pass


def alone(folder: Path, bundle: Bundle, queries: Vectors, cameras: int) -> None:
    """In a process of its own, whose memory is then the search's."""
    search, strangers = searcher(folder, bundle.manifest.fingerprint), bundle.manifest.strangers["person"]
    print(f"The first search took {milliseconds(partial(search, queries[0], Filter(), strangers)):,.0f} ms.")
    read_through(folder)
    print("\n| Filter | Median, ms | 95% | Processor time | Load |\n|---|--:|--:|--:|--:|")
    for title, filter in filters_for(cameras).items():
        start = time.process_time()
        times = [milliseconds(partial(search, query, filter, strangers)) for query in queries[1:]]
        median, high = np.percentile(times, [50, 95])
        used = 1000 * (time.process_time() - start) / len(times)
        print(f"| {title} | {median:.1f} | {high:.1f} | {used:.1f} | {os.getloadavg()[0]:.1f} |")
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:,.0f} MB\n", flush=True)


def kept(found: Sequence[set[str]], exact: Sequence[set[str]]) -> str:
    return f"{sum(len(a & b) for a, b in zip(found, exact, strict=True)) / sum(map(len, exact)):.2%}"


def crowd_of(bundle: Bundle, options: argparse.Namespace) -> Crowd:
    from benchmarks.crop_vectors import vectors_of
    from resight.inference.models import Models
    from trainer.datasets import load_dataset

    crops = load_dataset(options.dataset).as_crops().test.gallery
    real, known = vectors_of(Models().embedder(bundle), crops), [c for c in crops if c.identity != "0000"]
    real = real[[crop.identity != "0000" for crop in crops]]
    if options.values:
        real = real @ np.linalg.eigh(real.T @ real)[1][:, -options.values :]
    return Crowd(real, known, cameras=options.cameras, seed=options.seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, metavar="DIR", help="labelled crops, such as Market-1501")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--sightings", type=int, default=1_000_000)
    parser.add_argument("--cameras", type=int, default=300)
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--values", type=int, help="keep so many principal components, to save disk")
    parser.add_argument("--bundle", type=Path, default=SHIPPED_EMBEDDER)
    parser.add_argument("--no-faiss", action="store_true", help="its index holds every vector in memory")
    options = parser.parse_args()
    new = not options.folder.exists()
    bundle = embedders_for(options.folder, find_bundle(options.bundle, "embedder"), settle=True)["person"]
    space, strangers = bundle.manifest.fingerprint, bundle.manifest.strangers["person"]
    crowd, filters = crowd_of(bundle, options), filters_for(options.cameras)
    queries, timed = np.split(crowd.queries(2 * options.queries), 2)  # the others have warmed caches
    flat, oracle = faiss.IndexFlatIP(queries.shape[1]), Oracle(queries, options.sightings)

    def sightings() -> Iterator[Batch]:
        for batch in crowd.sightings(options.sightings):
            oracle.add(batch)
            if not options.no_faiss:
                flat.add(batch.vectors)
            yield batch

    if new:
        write_gallery(options.folder, sightings(), space)
    else:
        for _ in sightings():
            pass
    exact = [oracle.best(filters, each, _TOP) for each in (None, strangers)]
    oracle.forget_cosines()
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        pool.submit(alone, options.folder, bundle, queries, options.cameras).result()

    search = searcher(options.folder, space)
    print("| Filter | Passing | Kept, by cosine | Kept, by score | Resight, ms | faiss, ms | Ratio | Load |")
    print("|---|" + "--:|" * 7)
    for title, filter in filters.items():
        passing = oracle.passing(filter)
        cells = [title, f"{passing.sum():,}"]
        for each, best in zip((None, strangers), exact, strict=True):
            cells.append(kept([search(query, filter, each) for query in queries], best[title]))
        bits, pairs = np.packbits(passing, bitorder="little"), []
        selected, selector = faiss.SearchParameters(), faiss.IDSelectorBitmap(len(bits), faiss.swig_ptr(bits))
        if not passing.all():
            selected.sel = selector
        for query in timed[: _TIMED_BESIDE_FAISS if flat.ntotal else 0]:
            ours = milliseconds(partial(search, query, filter, strangers))
            pairs.append((ours, milliseconds(partial(flat.search, query[None], _TOP, params=selected))))
        if pairs:
            ours, theirs = map(statistics.median, zip(*pairs, strict=True))
            cells += [f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.1f}", f"{os.getloadavg()[0]:.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
