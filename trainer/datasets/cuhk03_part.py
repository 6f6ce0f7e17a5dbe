"""A part of CUHK03 (Li et al., 2014) in circulation as plain folders. It is not the 767/700 protocol."""

from pathlib import Path

from trainer.datasets.labelled import Crop, CropSet, Retrieval, parse_names

FOLDERS = ("detected/train", "detected/val")

_DEVELOPMENT_PEOPLE = 143
_PICTURES_PER_CAMERA = 5


def load(root: Path) -> CropSet:
    train, test = (_crops(root / folder) for folder in FOLDERS)
    return CropSet(
        name="cuhk03-part",
        kind="person",
        terms="CUHK03: academic use",
        train=[crop for crop in train if int(crop.identity) >= _DEVELOPMENT_PEOPLE],
        development=Retrieval.among([crop for crop in train if int(crop.identity) < _DEVELOPMENT_PEOPLE]),
        test=Retrieval.among(test),
    )


def _crops(folder: Path) -> list[Crop]:
    named = parse_names(folder, r"(\d+)_(\d+)\.", example="0000_03.jpg")
    return [Crop(path, person, number // _PICTURES_PER_CAMERA) for path, person, number in named]
