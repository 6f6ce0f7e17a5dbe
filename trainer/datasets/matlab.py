"""The two person-search sets, whose labels are MATLAB files."""

import math
import re
from pathlib import Path
from typing import Any

import scipy.io

from resight.errors import InputError
from trainer.datasets.labelled import parse_lines
from trainer.datasets.scenes import (
    Person,
    Query,
    Scene,
    SceneSet,
    Search,
    corners,
    is_empty,
    with_development,
)

SYSU_FILES = ("Image/SSM", "annotation/Images.mat", "annotation/pool.mat")
PRW_FILES = ("frames", "annotations", "frame_train.mat", "frame_test.mat", "query_info.txt")


def _read(path: Path, *keys: str) -> Any:
    """The first of the variables that the file has."""
    try:
        variables = scipy.io.loadmat(str(path), appendmat=False)
        return next(variables[key] for key in keys if key in variables)
    except (StopIteration, ValueError, scipy.io.matlab.MatReadError) as error:
        raise InputError(f"{path} should be a MATLAB file with the variable {' or '.join(keys)}.") from error


def _names(cells: Any) -> list[str]:
    return [str(cell.item()) for cell in cells.ravel()]


def load_prw(root: Path, variant: str = "") -> SceneSet:
    """PRW (Zheng et al., 2017)."""

    def scene(name: str) -> Scene:
        rows = _read(root / "annotations" / f"{name}.jpg.mat", "box_new", "anno_file", "anno_previous")
        people = [Person(corners(*box), str(int(who)) if who >= 0 else None) for who, *box in rows]
        camera = re.match(r"c(\d)", name)
        if camera is None:
            raise InputError(f"The frame {name} of {root} should be named like c1s1_000151.")
        return Scene(
            root / "frames" / f"{name}.jpg", tuple(p for p in people if not is_empty(p.box)), int(camera[1])
        )

    train, test = (
        _names(_read(root / f"frame_{part}.mat", f"img_index_{part}")) for part in ("train", "test")
    )
    places = {name: place for place, name in enumerate(test)}
    pattern = r"(\d+)" + r"\s+(-?[\d.]+)" * 4 + r"\s+(\S+)"
    lines = parse_lines(root / "query_info.txt", pattern, example="479 406.3 423.1 62.5 172.8 c1s3_016471")
    queries = [
        Query(places[name], Person(corners(*map(float, box)), str(int(who)))) for who, *box, name in lines
    ]
    search = Search([*map(scene, test)], queries, gap_seconds=math.inf if variant else 0)
    return with_development(f"prw {variant}".strip(), "PRW: research only", [*map(scene, train)], search)


def load_sysu(root: Path, gallery_size: str = "100") -> SceneSet:
    """CUHK-SYSU (Xiao et al., 2017). It names no cameras, so each frame counts as having its own."""
    labels, protocol = root / "annotation", f"TestG{gallery_size}"
    people: dict[str, dict[Any, str | None]] = {}
    for name, _, boxes in _read(labels / "Images.mat", "Img").ravel():
        people[name.item()] = {corners(*entry[0].ravel()): None for entry in boxes.ravel()}

    def label(entry: Any, identity: str) -> Person | None:
        name, box = entry[0].item(), entry[1].ravel()
        if not box.size:
            return None
        people[name][corners(*box)] = identity
        return Person(corners(*box), identity)

    for number, cell in enumerate(_read(labels / "test/train_test/Train.mat", "Train").ravel()):
        for entry in cell[0, 0][2].ravel():
            label(entry, f"train {number}")
    tested = {name: place for place, name in enumerate(_names(_read(labels / "pool.mat", "pool")))}
    queries = []
    for number, search in enumerate(_read(labels / f"test/train_test/{protocol}.mat", protocol).ravel()):
        asked, gallery = search["Query"][0, 0], search["Gallery"].ravel()
        person, *_ = [label(entry, f"test {number}") for entry in (asked, *gallery)]
        if person:
            frames = tuple(dict.fromkeys(tested[entry[0].item()] for entry in gallery))
            queries.append(Query(tested[asked[0].item()], person, frames))
    scenes = {
        name: Scene(
            root / SYSU_FILES[0] / name, tuple(Person(*p) for p in own.items() if not is_empty(p[0])), n
        )
        for n, (name, own) in enumerate(people.items())
    }
    test = Search([scenes[name] for name in tested], queries, context=(10, 3))
    train = [scene for name, scene in scenes.items() if name not in tested]
    return with_development(f"cuhk-sysu-{gallery_size}", "CUHK-SYSU: research only", train, test)
