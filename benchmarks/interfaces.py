"""Each feature through the command line, Python and gRPC, on a gallery of PETS. Medians, in milliseconds."""

import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

from PIL import Image

import resight
from benchmarks.footage import pets
from benchmarks.process import run_resight
from resight.boxes import cut, from_xywh
from tests.serving import new_token, server_of

_RUNS = 7
_CROPS = 256


def median_text(work: Callable[[], object]) -> str:
    work()
    times = []
    for _ in range(_RUNS):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return f"{1000 * statistics.median(times):,.0f}"


def main() -> None:
    footage = pets()
    with tempfile.TemporaryDirectory() as name:
        data, crops, photo = Path(name, "gallery"), Path(name, "crops"), Path(name, "photo.jpg")
        run_resight("index", footage.path, "--data", data)
        frames, box = list(islice(footage.frames(), 100)), footage.labels[0, 2:].tolist()
        Image.fromarray(frames[0]).save(photo)
        crops.mkdir()
        for number, row in enumerate(footage.labels[:_CROPS]):
            Image.fromarray(cut(frames[int(row[0]) - 1], from_xywh(row[2:]))).save(crops / f"{number}.jpg")
        crop, wide = crops / "0.jpg", Path(name, "wide.jpg")
        Image.open(crop).resize((120, 200)).save(wide)
        features: dict[str, tuple[list[object], Callable[[resight.Resight], object]]] = {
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
        }
        print("| Feature | Command | Command with `--server` | Python | gRPC |\n|---|--:|--:|--:|--:|")
        print(f"| `--help` | {median_text(partial(run_resight, '--help'))} | | | |")
        token = new_token(data, "operator")
        with (
            resight.open(data) as gallery,
            server_of(data) as address,
            resight.Client(address, token=token) as client,
        ):
            for title, (arguments, call) in features.items():
                ways: list[Callable[[], object]] = [
                    partial(run_resight, *arguments, "--data", data),
                    partial(run_resight, *arguments, "--server", address, RESIGHT_TOKEN=token),
                    partial(call, gallery),
                    partial(call, client),
                ]
                print(f"| {title} | {' | '.join(map(median_text, ways))} |", flush=True)


if __name__ == "__main__":
    main()
