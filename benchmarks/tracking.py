"""Tracking, and search by a labelled box, with default settings."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

import resight
from benchmarks.footage import PETS_SECOND_HALF, Footage, people_tracks, pets, score_tracks, tud
from resight.boxes import Floats, areas, clipped, from_xywh, overlaps, to_xywh

_PAN_FRAMES = 125  # there and back
_IN_VIEW = 0.25  # share of a labelled box that must lie within a moving crop


def cropped(footage: Footage, folder: Path, *, moving: bool) -> Footage:
    """Zooms 1.3 times on the middle; or zooms between 1.1 and 1.5 times while panning from edge to edge."""
    folder.mkdir()
    labels = []
    for number, frame in enumerate(footage.frames(), 1):
        phase, extent = 2 * np.pi * number / _PAN_FRAMES * moving, np.array(frame.shape[1::-1])
        zoom = 1.3 + 0.2 * np.sin(0.7 * phase)
        shift = (
            -(zoom - 1)
            * extent
            * (0.5 + np.array([0.5 * np.sin(phase), 0.25 * np.cos(1.3 * phase) * moving]))
        )
        moved = cv2.warpAffine(frame, np.column_stack([zoom * np.eye(2), shift]), extent.tolist())
        Image.fromarray(moved).save(folder / f"{number}.jpg", quality=95)
        rows = footage.labels[footage.labels[:, 0] == number]
        boxes = zoom * from_xywh(rows[:, 2:]) + np.tile(shift, 2)
        inside = clipped(boxes, frame.shape)
        labels.append(np.hstack([rows[:, :2], to_xywh(inside)])[areas(inside) >= _IN_VIEW * areas(boxes)])
    name = f"{footage.name}, {'panning and zooming' if moving else 'still'} crop"
    return Footage(name, folder, np.concatenate(labels))


def identity_of(track: Floats, labels: Floats) -> float | None:
    """The labelled person whom the track covers in most of its frames, if there is one."""
    votes: Counter[float] = Counter()
    for row in track:
        present = labels[labels[:, 0] == row[0]]
        votes.update(present[overlaps(from_xywh(row[None, 2:]), from_xywh(present[:, 2:]))[0] >= 0.5, 1])
    return votes.most_common(1)[0][0] if votes else None


class Firsts(NamedTuple):
    queries: int
    same_person: int
    likely: int  # of those
    same_track: int


def search_by_middles(gallery: resight.Resight, footage: Footage) -> Firsts:
    """Searches for each labelled track's middle box, and counts what came first."""
    tracks, labels = people_tracks(gallery), footage.labels
    identities = {
        sighting.sighting_id: identity_of(tracks[tracks[:, 1] == number], labels)
        for number, sighting in enumerate(gallery.sightings(kind="person"), 1)
    }
    labels = labels[np.argsort(labels[:, 0], kind="stable")]
    own_rows = (labels[labels[:, 1] == identity] for identity in np.unique(labels[:, 1]))
    middles = [rows[len(rows) // 2] for rows in own_rows]
    answers = []
    for number, frame in enumerate(footage.frames(), 1):
        for row in (row for row in middles if row[0] == number):
            best = gallery.search(frame, box=row[2:].tolist(), top=1, all=True).matches
            if best and (found := identities.get(best[0].sighting_id)) is not None:
                answers.append((row[1], found, best[0].likely))
    person = footage.returning.get
    return Firsts(
        len(middles),
        sum(person(asked, asked) == person(found, found) for asked, found, _ in answers),
        sum(likely and person(asked, asked) == person(found, found) for asked, found, likely in answers),
        sum(asked == found for asked, found, _ in answers),
    )


@contextmanager
def indexed(footage: Footage) -> Iterator[resight.Resight]:
    with tempfile.TemporaryDirectory() as folder, resight.open(folder) as gallery:
        gallery.index(footage.path)
        yield gallery


def main() -> None:
    def report(name: str, scores: dict[str, float], search: str = "| |") -> None:
        print(f"| {name} | {' | '.join(f'{round(value, 1):g}' for value in scores.values())} | {search} |")

    print("| Footage | IDF1 | HOTA | MOTA | Switches | Same person first | and likely | Same track first |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        crops = [cropped(tud(), Path(scratch, str(moving)), moving=moving) for moving in (False, True)]
        for footage in pets(), tud(), *crops:
            with indexed(footage) as gallery:
                tracks = people_tracks(gallery)
                queries, *right = search_by_middles(gallery, footage)
            report(
                footage.name,
                score_tracks(footage.labels, tracks),
                " | ".join(f"{count} of {queries}" for count in right),
            )
            if footage.name == "PETS":
                report("PETS, second half", score_tracks(footage.labels, tracks, PETS_SECOND_HALF))


if __name__ == "__main__":
    main()
