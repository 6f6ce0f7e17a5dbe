"""The labelled footage that benchmarks and tests use, and how tracks are scored against it."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np

import resight
from resight.boxes import Floats, from_xywh, overlaps
from resight.exports import write_mot
from resight.pictures import Picture, pictures_in, read_picture

PETS_FIRST_HALF = range(1, 398)  # the only frames that settings may be chosen on
PETS_SECOND_HALF = range(398, 796)


@dataclass(frozen=True)
class Footage:
    name: str
    path: Path
    labels: Floats  # rows of frame, identity, x, y, width, height
    returning: dict[float, float] = field(default_factory=dict)  # identity → the same person's first one

    def frames(self) -> Iterator[Picture]:
        if self.path.is_dir():
            yield from map(read_picture, pictures_in(self.path))
        else:
            with av.open(str(self.path)) as container:
                for frame in container.decode(video=0):
                    yield np.asarray(frame.to_ndarray(format="rgb24"), np.uint8)


def data_folder() -> Path:
    if not os.environ.get("RESIGHT_TEST_DATA"):
        raise SystemExit("Set RESIGHT_TEST_DATA to the folder that docs/benchmarks.md describes.")
    return Path(os.environ["RESIGHT_TEST_DATA"]).resolve()


def pets() -> Footage:
    folder = data_folder() / "pets09-s2l1"
    # The labels give whoever returns a new identity. Model-labelled, by looking at their crops:
    returning: dict[float, float] = {1: 19, 2: 13, 3: 11, 4: 12, 5: 9, 6: 10, 8: 15, 14: 15, 18: 15}
    return Footage("PETS", folder / "video.avi", read_mot((folder / "gt.txt").read_text()), returning)


def tud() -> Footage:
    folder = data_folder() / "tud-stadtmitte"
    return Footage("TUD-Stadtmitte", folder / "img1", read_mot((folder / "gt/gt.txt").read_text()))


def read_mot(text: str) -> Floats:
    return np.loadtxt(io.StringIO(text), delimiter=",", usecols=range(6), ndmin=2)


def people_tracks(gallery: resight.Resight) -> Floats:
    """What `resight export --format mot --kind person` prints."""
    text = io.StringIO()
    write_mot(gallery.sightings(kind="person", paths=True), gallery.recordings(), text)
    return read_mot(text.getvalue())


def score_tracks(labels: Floats, tracks: Floats, frames: range | None = None) -> dict[str, float]:
    """By trackeval, at an overlap of 0.5, with every box on either side counted."""
    from trackeval.metrics import CLEAR, HOTA, Identity

    frames = frames or range(1, int(max(labels[:, 0].max(), tracks[:, 0].max())) + 1)
    data: dict[str, object] = {"num_timesteps": len(frames)}
    boxes = []
    for side, rows in (("gt", labels), ("tracker", tracks)):
        rows = rows[np.isin(rows[:, 0], frames)]
        identities, numbers = np.unique(rows[:, 1], return_inverse=True)
        data |= {f"num_{side}_ids": len(identities), f"num_{side}_dets": len(rows)}
        data[f"{side}_ids"] = [numbers[rows[:, 0] == frame] for frame in frames]
        boxes.append([from_xywh(rows[rows[:, 0] == frame, 2:]) for frame in frames])
    data["similarity_scores"] = list(map(overlaps, *boxes, strict=True))
    identity, clear = (metric({"PRINT_CONFIG": False}).eval_sequence(data) for metric in (Identity, CLEAR))
    return {
        "IDF1": 100 * identity["IDF1"],
        "HOTA": 100 * HOTA().eval_sequence(data)["HOTA"].mean(),
        "MOTA": 100 * clear["MOTA"],
        "switches": clear["IDSW"],
    }
