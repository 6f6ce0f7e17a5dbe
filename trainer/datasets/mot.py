"""MOTChallenge sequences. Each is divided by time: two fifths to train, a tenth to develop, half to test."""

import configparser
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from resight.errors import InputError
from resight.pictures import pictures_in
from trainer.datasets.plain import folders_in
from trainer.datasets.scenes import Person, Scene, SceneSet, Search, corners, identities_in, is_empty

FILES = ("seqinfo.ini", "gt/gt.txt")

_GAP_SECONDS = 2.0  # a sequence has one camera, and nearer frames are all but the same picture
_PEDESTRIAN = 1
_MIN_VISIBILITY = 0.3


def sequences_in(root: Path) -> list[Path]:
    """`root` itself or those in it, with one of MOT17's three copies of each."""
    parent = root / "train" if (root / "train").is_dir() else root
    found = [path for path in (root, *folders_in(parent)) if all((path / name).is_file() for name in FILES)]
    return list({re.sub("-(DPM|FRCNN|SDP)$", "", path.name): path for path in found}.values())


def load(root: Path) -> SceneSet:
    train, development, test = [], [], []
    short_gap = _GAP_SECONDS  # a short sequence's development part may not last that long
    for camera, sequence in enumerate(sequences_in(root)):
        scenes = _scenes(sequence, camera)
        first, second = len(scenes) * 2 // 5, len(scenes) // 2
        train += scenes[:first]
        development += scenes[first:second]
        test += scenes[second:]
        if second > first:
            short_gap = min(short_gap, (scenes[second].seconds - scenes[first].seconds) / 2)
    unseen = identities_in(test) - identities_in(train)
    return SceneSet(
        root.resolve().name,
        "MOTChallenge: CC BY-NC-SA 3.0",
        train,
        Search.among(development, identities_in(development), gap_seconds=short_gap),
        Search.among(test, unseen, gap_seconds=_GAP_SECONDS),
    )


def _scenes(sequence: Path, camera: int) -> list[Scene]:
    try:
        settings = configparser.ConfigParser()
        settings.read(sequence / FILES[0], "utf-8-sig")
        rate, width, height = (
            settings.getfloat("Sequence", key) for key in ("frameRate", "imWidth", "imHeight")
        )
        rows = np.loadtxt(sequence / FILES[1], delimiter=",", ndmin=2, encoding="utf-8-sig")
        rows = rows[rows[:, 6] != 0]
    except (configparser.Error, ValueError, IndexError) as error:
        raise InputError(f"{sequence} is not a valid MOTChallenge sequence: {error}") from error
    has_classes = rows.shape[1] == 9  # MOT15 has ten columns, which end in world coordinates instead
    rows = rows[rows[:, 7] == _PEDESTRIAN] if has_classes else rows
    people = defaultdict(list)
    for row in rows:
        frame, track, left, top, *size = row[:6]
        hidden = has_classes and row[8] < _MIN_VISIBILITY  # still a person, but not one to recognise
        box = corners(left - 1, top - 1, *size)
        box = (box[0], box[1], min(box[2], width), min(box[3], height))
        if not is_empty(box):
            people[int(frame)].append(Person(box, None if hidden else f"{sequence.name}/{int(track)}"))
    folder = sequence / settings.get("Sequence", "imDir", fallback="img1")
    frames = {int(path.stem): path for path in pictures_in(folder) if path.stem.isdecimal()}
    if missing := people.keys() - frames.keys():
        raise InputError(f"{folder} should hold a picture named like {min(missing):06}.jpg.")
    return [Scene(path, tuple(people[frame]), camera, frame / rate) for frame, path in frames.items()]
