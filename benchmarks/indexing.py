"""`resight index` beside the peer stack, each as a whole command with its engines already cached."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import resight
from benchmarks import peer
from benchmarks.footage import Footage, people_tracks, pets, read_mot, score_tracks, tud
from benchmarks.made_footage import quiet_room, second_half
from benchmarks.process import run_command, run_resight
from resight import samples
from resight.boxes import Floats, from_xywh, overlaps

_VISIT_SLACK = 5  # frames


class Result(NamedTuple):
    seconds: float
    accuracy: str


def accuracy(footage: Footage, tracks: Floats) -> str:
    """IDF1; or where each person has only one label, how many of them were tracked around that time."""
    if len(np.unique(footage.labels[:, 1])) < len(footage.labels):
        return f"{score_tracks(footage.labels, tracks)['IDF1']:.1f}"
    found = sum(
        bool((overlaps(from_xywh(row[None, 2:]), from_xywh(near[:, 2:])) >= 0.3).any())
        for row in footage.labels
        for near in [tracks[np.abs(tracks[:, 0] - row[0]) <= _VISIT_SLACK]]
    )
    return f"{found} of {len(footage.labels)}"


def run_peer(footage: Footage, weights: Path, *options: str) -> Result:
    with tempfile.NamedTemporaryFile("r") as out:
        command = sys.executable, "-m", "benchmarks.peer", footage.path, "--weights", weights
        seconds = run_command(*command, "--out", out.name, *options).seconds
        return Result(seconds, accuracy(footage, read_mot(out.read())))


def run_own(footage: Footage, *options: object) -> Result:
    with tempfile.TemporaryDirectory() as data:
        seconds = run_resight("index", footage.path, "--data", data, *options).seconds
        with resight.open(data) as gallery:
            return Result(seconds, accuracy(footage, people_tracks(gallery)))


def chart(ratios: dict[str, float], path: Path) -> None:
    figure = Figure((7, 0.9 + 0.33 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh([*ratios], [*ratios.values()], color="#2f6fde"), fmt="%.1f×", padding=3)
    axes.axvline(1, color="#666", linestyle="--")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("Frames a second; YOLOX-nano + ByteTrack + OSNet = 1")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help=f"the folder of {peer.DETECTOR} and {peer.EMBEDDER}")
    parser.add_argument("--light", type=Path, help="a detector distilled from PETS's first 39.7 seconds")
    parser.add_argument("--chart", type=Path, help="a picture of the ratios")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for file, layout in (peer.DETECTOR, "yolox"), (peer.EMBEDDER, "torchreid"):
            run_resight(
                "model", "import", options.weights / file, "--layout", layout, "--out", scratch / layout
            )
        models = {
            "default": [],
            "the peer's": ["--detector", scratch / "yolox", "--embedder", scratch / "torchreid"],
            "distilled": ["--detector", options.light],
        }
        if not options.light:
            del models["distilled"]
        for title, chosen in models.items():
            run_resight(
                "index", Path(samples.__file__).parent, "--data", scratch / title, *chosen
            )  # compiles
        work = [
            (pets(), ["default", "the peer's"]),
            (second_half(scratch), [*models]),
            (second_half(scratch, full_hd=True), ["default"]),
            (tud(), ["default", "the peer's"]),
            (quiet_room(scratch), ["default"]),
        ]

        usual, sleeping = run_peer(pets(), options.weights), run_peer(pets(), options.weights, "--no-spin")
        print(f"The peer takes {usual.seconds:.1f} s on PETS, and {sleeping.seconds:.1f} s with --no-spin.\n")
        faster = ["--no-spin"] * (sleeping < usual)
        print(
            "| Footage | Models | Seconds | The peer's | Ratio | IDF1 | The peer's |\n|---|---|" + "--:|" * 5
        )
        ratios = {}
        for footage, titles in work:
            theirs = run_peer(footage, options.weights, *faster) if ratios else min(usual, sleeping)
            for title in titles:
                ours = run_own(footage, *models[title])
                ratio = ratios[f"{footage.name}: {title} models"] = theirs.seconds / ours.seconds
                times = f"{ours.seconds:.1f} | {theirs.seconds:.1f} | {ratio:.1f}"
                print(
                    f"| {footage.name} | {title} | {times} | {ours.accuracy} | {theirs.accuracy} |",
                    flush=True,
                )
        if options.chart:
            chart(ratios, options.chart)


if __name__ == "__main__":
    main()
