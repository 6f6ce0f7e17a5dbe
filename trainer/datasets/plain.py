"""People's own data: a folder for each identity, with its pictures loose or in a folder for each camera."""

from collections.abc import Hashable
from pathlib import Path

from resight.errors import InputError
from resight.pictures import pictures_in
from resight.vocabulary import Kind
from trainer.datasets.labelled import (
    Crop,
    CropSet,
    Retrieval,
    seen_twice,
    with_development,
    with_identities,
)

_TESTED_EVERY = 5
FEWEST = 10  # identities: two each for the test and development parts, and some to train on


def folders_in(folder: Path) -> list[Path]:
    return sorted(
        path for path in folder.iterdir() if path.is_dir() and not path.name.startswith((".", "__"))
    )


def _pictures(root: Path) -> list[tuple[Path, str, Hashable]]:
    """Each with its identity and its camera. A loose picture counts as having a camera of its own."""
    found: list[tuple[Path, str, Hashable]] = []
    for identity in folders_in(root):
        found += [(path, identity.name, path) for path in pictures_in(identity)]
        found += [(path, identity.name, c.name) for c in folders_in(identity) for path in pictures_in(c)]
    return found


def recognise(root: Path) -> bool:
    return len({identity for _, identity, _ in _pictures(root)}) >= FEWEST


def load(root: Path, kind: Kind = "person") -> CropSet:
    found = _pictures(root)
    identities = {identity for _, identity, _ in found}
    if len(found) == len(identities):
        raise InputError(f"Each identity in {root} has one picture, so nothing shows what stays the same.")
    cameras: dict[Hashable, int] = {}
    crops = [Crop(path, who, cameras.setdefault(camera, len(cameras))) for path, who, camera in found]
    if not seen_twice(crops):  # leaving out a query's own camera would leave no match
        crops = [crop._replace(camera=number) for number, crop in enumerate(crops)]
    tested = seen_twice(crops)[_TESTED_EVERY - 1 :: _TESTED_EVERY]
    train, test = with_identities(crops, identities - set(tested)), with_identities(crops, tested)
    return with_development(root.resolve().name, kind, "its owner's pictures", train, Retrieval.among(test))
