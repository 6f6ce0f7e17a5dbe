"""Sets with a folder each for training, queries and gallery, and with identity and camera in each name."""

from pathlib import Path

from resight.pictures import pictures_in
from resight.vocabulary import Kind
from trainer.datasets.labelled import Crop, CropSet, Retrieval, parse_names, with_development

MARKET_FOLDERS = ("bounding_box_train", "query", "bounding_box_test")
PLAIN_FOLDERS = ("train", "query", "gallery")
VERI_FOLDERS = ("image_train", "image_query", "image_test")

_JUNK = "-1"  # Market's identity 0000, a distractor, stays in the gallery as a wrong answer


def load_market_or_cuhk03(root: Path) -> CropSet:
    """Market-1501 (Zheng et al., 2015), or CUHK03 (Li et al., 2014) in its 767/700 protocol."""
    parts = _parts(root, MARKET_FOLDERS, example="0002_c1s1_000451_03.jpg or 0001_c1_1.png")
    if pictures_in(root / "query")[0].suffix.lower() == ".png":
        return with_development(f"cuhk03-{root.resolve().name}", "person", "CUHK03: academic use", *parts)
    return with_development("market1501", "person", "Market-1501: research only", *parts)


def load_veri(root: Path) -> CropSet:
    """VeRi-776 (Liu et al., 2016)."""
    parts = _parts(root, VERI_FOLDERS, example="0002_c002_00030600_0.jpg")
    return with_development("veri776", "vehicle", "VeRi-776: non-commercial use", *parts)


def load_like_market(root: Path, kind: Kind = "person") -> CropSet:
    parts = _parts(root, PLAIN_FOLDERS, example="0001_c1_1.jpg")
    return with_development(root.resolve().name, kind, "its owner's pictures", *parts)


def _parts(root: Path, folders: tuple[str, ...], *, example: str) -> tuple[list[Crop], Retrieval]:
    named = (parse_names(root / folder, r"(-1|\d+)_c(\d+)", example=example) for folder in folders)
    train, queries, gallery = ([Crop(*crop) for crop in crops if crop[1] != _JUNK] for crops in named)
    return train, Retrieval(queries, gallery)
