"""The Vehicle Re-ID Dataset (Truong Nguyen, Luong Truong and Nguyen Thanh): once in each of two cameras."""

from pathlib import Path

from trainer.datasets.labelled import Crop, CropSet, Retrieval, identities_of, parse_names, with_identities

FOLDERS = ("images/train", "images/test")

_VEHICLES, _TRAIN, _DEVELOPMENT = 567, 367, 50  # sorted by id; the last 150 are the test part


def load(root: Path) -> CropSet:
    crops = [
        Crop(*named)
        for folder in FOLDERS
        for named in parse_names(root / folder, r"([a-z]+_\d+)_cam(\d)", example="car_0001_cam1.jpg")
    ]
    identities = identities_of(crops)
    first, second = (len(identities) * count // _VEHICLES for count in (_TRAIN, _TRAIN + _DEVELOPMENT))
    return CropSet(
        name="vehicle-pairs",
        kind="vehicle",
        terms="Vehicle Re-ID Dataset: Apache-2.0",
        train=with_identities(crops, identities[:first]),
        development=_across_cameras(with_identities(crops, identities[first:second])),
        test=_across_cameras(with_identities(crops, identities[second:])),
    )


def _across_cameras(crops: list[Crop]) -> Retrieval:
    return Retrieval(
        [crop for crop in crops if crop.camera == 1], [crop for crop in crops if crop.camera != 1]
    )
