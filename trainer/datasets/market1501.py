"""Market-1501 (Zheng et al., 2015): people in six cameras."""

from pathlib import Path

from trainer.datasets.labelled import Crop, CropSet, Retrieval, identities_of, parse_names, with_identities

FOLDERS = ("bounding_box_train", "query", "bounding_box_test")

_JUNK = "-1"  # identity 0000, a distractor, stays in the gallery as a wrong answer
_HELD_OUT_EVERY = 15  # 50 of the 751 training identities


def load(root: Path) -> CropSet:
    train, queries, gallery = (_crops(root / folder) for folder in FOLDERS)
    identities = identities_of(train)
    held_out = identities[_HELD_OUT_EVERY - 1 :: _HELD_OUT_EVERY]
    return CropSet(
        name="market1501",
        kind="person",
        terms="Market-1501: research only",
        train=with_identities(train, set(identities) - set(held_out)),
        development=Retrieval.among(with_identities(train, held_out)),
        test=Retrieval(queries, gallery),
    )


def _crops(folder: Path) -> list[Crop]:
    named = parse_names(folder, r"(-1|\d+)_c(\d)", example="0002_c1s1_000451_03.jpg")
    return [Crop(path, identity, camera) for path, identity, camera in named if identity != _JUNK]
