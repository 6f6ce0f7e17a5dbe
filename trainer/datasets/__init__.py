"""Data sets, recognised by their folders."""

from pathlib import Path

from resight.errors import InputError
from trainer.datasets import cuhk03_part, market1501, vehicle_pairs
from trainer.datasets.labelled import CropSet

_LAYOUTS = (
    ("Market-1501", market1501.FOLDERS, market1501.load),
    ("the Vehicle Re-ID Dataset", vehicle_pairs.FOLDERS, vehicle_pairs.load),
    ("CUHK03 in plain folders", cuhk03_part.FOLDERS, cuhk03_part.load),
)


def load_dataset(root: Path) -> CropSet:
    for _, folders, load in _LAYOUTS:
        if all((root / folder).is_dir() for folder in folders):
            return load(root)
    expected = "; ".join(f"{', '.join(folders)} for {name}" for name, folders, _ in _LAYOUTS)
    raise InputError(f"{root} is not a known data set. It should hold the folders {expected}.")
