"""Each feature through the command line, Python and gRPC, on a gallery of PETS. Medians, in ms."""

import argparse
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path

from PIL import Image

import resight
from benchmarks.footage import pets
from benchmarks.process import run_resight
from resight.boxes import cut, from_xywh
from resight.inference.catalog import SHIPPED_EMBEDDER
from tests.serving import new_token, server_of

_RUNS = 5
_CLIP_FRAMES = 20
_CROPS = 64

Features = dict[str, tuple[list[object], Callable[[resight.Resight], object]]]


def median_text(work: Callable[[], object]) -> str:
    work()
    times = []
    for _ in range(_RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{1000 * statistics.median(times):,.0f}"


def report(data: Path, features: Features) -> None:
    """An iterator among a command's arguments gives the next value for each run."""

    def run(*arguments: object, **variables: str) -> None:
        run_resight(*(next(each) if isinstance(each, Iterator) else each for each in arguments), **variables)

    token = new_token(data)
    with (
        resight.open(data) as gallery,
        server_of(data) as address,
        resight.Client(address, token=token) as client,
    ):
        for title, (arguments, call) in features.items():
            ways: list[Callable[[], object]] = [
                partial(run, *arguments, "--data", data),
                partial(run, *arguments, "--server", address, RESIGHT_TOKEN=token),
                partial(call, gallery),
                partial(call, client),
            ]
            print(f"| {title} | {' | '.join(map(median_text, ways))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedder", type=Path, help="a second bundle, to re-embed to and from")
    parser.add_argument("--large", type=Path, help="a gallery of `benchmarks.search`")
    options, footage = parser.parse_args(), pets()
    with tempfile.TemporaryDirectory() as name:
        data, crops, photo = Path(name, "gallery"), Path(name, "crops"), Path(name, "photo.jpg")
        run_resight("index", footage.path, "--data", data)
        (clip := Path(name, "clip")).mkdir()
        frames, box = list(islice(footage.frames(), 100)), footage.labels[0, 2:].tolist()
        Image.fromarray(frames[0]).save(photo)
        for number, frame in enumerate(frames[:_CLIP_FRAMES]):
            Image.fromarray(frame).save(clip / f"{number}.jpg")
        crops.mkdir()
        for number, row in enumerate(footage.labels[:_CROPS]):
            Image.fromarray(cut(frames[int(row[0]) - 1], from_xywh(row[2:]))).save(crops / f"{number}.jpg")
        crop, wide = crops / "0.jpg", Path(name, "wide.jpg")
        Image.open(crop).resize((120, 200)).save(wide)
        cameras = map(str, count())
        features: Features = {
            "Search with a crop": (["search", crop], lambda gallery: gallery.search(crop)),
            "Search with a photograph and a box": (
                ["search", photo, "--box", ",".join(map(str, box))],
                lambda gallery: gallery.search(photo, box=box),
            ),
            "Search with a picture that needs the detector": (
                ["search", wide],
                lambda gallery: gallery.search(wide),
            ),
            "Export every track": (
                ["export", "--format", "mot"],
                lambda gallery: list(gallery.sightings(paths=True)),
            ),
            f"Embed {_CROPS} crops": (
                ["embed", crops, "--out", Path(name, "out.npz")],
                lambda gallery: gallery.embed(crops.iterdir()),
            ),
            "A route": (["route", crop], lambda gallery: gallery.route(crop)),
            f"Index {_CLIP_FRAMES} frames": (
                ["index", clip, "--fps", 7, "--camera", cameras],
                lambda gallery: gallery.index(clip, fps=7, camera=next(cameras)),
            ),
        }
        print("| Feature | Command | Command with `--server` | Python | gRPC |\n|---|--:|--:|--:|--:|")
        print(f"| `--help` | {median_text(partial(run_resight, '--help'))} | | | |")
        original = shutil.copytree(data, Path(name, "original"))
        report(data, features)
        if options.embedder:
            bundles = cycle([options.embedder.resolve(), SHIPPED_EMBEDDER])
            change = ["reembed", "--embedder", bundles], lambda gallery: gallery.reembed(next(bundles))
            report(original, {"Re-embed": change})
        if options.large:
            report(options.large, {"Search the large gallery": features["Search with a crop"]})


if __name__ == "__main__":
    main()
