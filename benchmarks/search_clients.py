"""Searches by picture in a gallery of `benchmarks.search`: as whole commands, then by many gRPC clients."""

import argparse
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import resight
from benchmarks.process import run_resight
from benchmarks.search import milliseconds
from tests.serving import server_of
from trainer.datasets import load_dataset

_COMMANDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, metavar="DIR", help="its queries are the pictures")
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--searches", type=int, default=800)
    options = parser.parse_args()
    paths = [crop.path for crop in load_dataset(options.dataset).as_crops().test.queries]
    paths = [paths[n] for n in np.random.default_rng(0).permutation(len(paths))[: options.searches]]

    # With --all, a search that finds no likely match has the same exit status as one that does.
    costs = [run_resight("search", p, "--all", "--data", options.folder) for p in paths[:_COMMANDS]]
    seconds, megabytes = map(statistics.median, zip(*costs, strict=True))
    print(
        f"`resight search` takes {seconds:.2f} s and {megabytes:,.0f} MB, at load {os.getloadavg()[0]:.1f}."
    )

    with resight.open(options.folder) as gallery:
        token = gallery.create_token("operator").secret
    with server_of(options.folder) as address, ThreadPoolExecutor(options.clients) as pool:

        def one_client(own: list[Path]) -> list[float]:
            with resight.Client(address, token=token) as client:
                return [milliseconds(partial(client.search, path, all=True)) for path in own]

        one_client(paths[:1])  # loads the embedder and the index
        start, used = time.perf_counter(), time.process_time()
        shares = [paths[n :: options.clients] for n in range(options.clients)]
        times = np.concatenate([*pool.map(one_client, shares)])
        elapsed, used = time.perf_counter() - start, time.process_time() - used
    median, high = np.percentile(times, [50, 99])
    print(
        f"{options.clients} clients get {len(times) / elapsed:.1f} searches a second "
        f"from {used / elapsed:.1f} cores, at load {os.getloadavg()[0]:.1f}: "
        f"{median:.0f} ms at the median and {high:.0f} ms for 99%."
    )


if __name__ == "__main__":
    main()
