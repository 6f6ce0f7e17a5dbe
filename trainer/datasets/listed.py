"""Sets whose parts are text files of names and identities."""

from pathlib import Path

from resight.errors import InputError
from trainer.datasets.labelled import Crop, CropSet, Retrieval, parse_lines, with_development

MSMT_FILES = ("list_train.txt", "list_query.txt", "list_gallery.txt")
VEHICLE_ID_FILES = ("image", "train_test_split/train_list.txt")

_VEHICLE_ID_DRAWS = 10


def load_msmt17(root: Path) -> CropSet:
    """MSMT17 (Wei et al., 2018). Its validation list shows the training people again, so it is not used."""

    def crops(listing: str, side: str) -> list[Crop]:
        folder = root / f"mask_{side}_v2" if (root / f"mask_{side}_v2").is_dir() else root / side
        example = "0000/0000_000_01_0303morning_0015_0.jpg 0"
        lines = parse_lines(root / listing, r"([^_]+_[^_]+_(\d+)_\S+)\s+(\d+)", example=example)
        return [Crop(folder / name, identity, int(camera)) for name, camera, identity in lines]

    train, queries, gallery = map(crops, MSMT_FILES, ("train", "test", "test"), strict=True)
    return with_development("msmt17", "person", "MSMT17: academic use", train, Retrieval(queries, gallery))


def load_vehicle_id(root: Path, test_size: str = "800") -> CropSet:
    """VehicleID (Liu et al., 2016). It names no cameras, so each picture counts as having its own."""

    def crops(listing: str) -> list[Crop]:
        lines = parse_lines(root / "train_test_split" / listing, r"(\S+)\s+(\d+)", example="0001548 4217")
        return [Crop(root / "image" / f"{name}.jpg", identity, n) for n, (name, identity) in enumerate(lines)]

    if not (root / "train_test_split" / f"test_list_{test_size}.txt").is_file():
        raise InputError(f"{root} has no train_test_split/test_list_{test_size}.txt.")
    test = crops(f"test_list_{test_size}.txt")
    return with_development(
        f"vehicleid-{test_size}",
        "vehicle",
        "VehicleID: academic use",
        crops("train_list.txt"),
        Retrieval(test, test, draws=_VEHICLE_ID_DRAWS),
    )
