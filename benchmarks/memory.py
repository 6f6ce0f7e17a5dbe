"""The peak memory of `resight index`: on a video, on one ten times as long, and on a first run."""

import tempfile
from pathlib import Path

from benchmarks.footage import pets
from benchmarks.made_footage import repeated
from benchmarks.process import run_resight


def main() -> None:
    video = pets().path
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        run_resight("index", video, "--data", scratch / "warm")
        runs = {
            "PETS": (video, {}),
            "PETS ten times over": (repeated(video, 10, scratch / "long.avi"), {}),
            "PETS, first run": (video, {"RESIGHT_CACHE": str(scratch / "cache")}),
        }
        print("| Run | Seconds | Peak memory, MB |\n|---|--:|--:|")
        for title, (source, variables) in runs.items():
            cost = run_resight("index", source, "--data", scratch / title, **variables)
            print(f"| {title} | {cost.seconds:.1f} | {cost.peak_megabytes:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
