"""Queries that show part of a person, against whole people. These sets have only a test part."""

from dataclasses import replace
from pathlib import Path

from resight.pictures import read_picture
from trainer.datasets.labelled import Crop, CropSet, Retrieval, parse_names

REID_FOLDERS = ("partial_body_images", "whole_body_images")
ILIDS_FOLDERS = ("query", "gallery")


def load_partial_reid(root: Path) -> CropSet:
    """Partial-REID (Zheng et al., 2015), with all five pictures of each person in the gallery."""
    return _load(root, REID_FOLDERS, "Partial-REID")


def load_partial_ilids(root: Path) -> CropSet:
    """Partial-iLIDS (He et al., 2018)."""
    return _load(root, ILIDS_FOLDERS, "Partial-iLIDS")


def _load(root: Path, folders: tuple[str, str], name: str) -> CropSet:
    queries, gallery = (
        [
            Crop(path, str(int(who)), 0)
            for path, who, _ in parse_names(root / f, r"(\d+)()(?:\.|_(?!c\d))", example="001_1.jpg")
        ]
        for f in folders
    )
    test = Retrieval(queries, gallery, gap_seconds=0)
    return CropSet(name.lower(), "person", f"{name}: academic use", [], Retrieval([], []), test)


def with_half_queries(retrieval: Retrieval) -> Retrieval:
    """The same search, asked with the upper half of each query."""

    def upper_half(crop: Crop) -> Crop:
        left, top, right, bottom = crop.box or (0, 0, *read_picture(crop.path).shape[1::-1])
        return crop._replace(box=(left, top, right, (top + bottom) / 2))

    return replace(retrieval, queries=[upper_half(crop) for crop in retrieval.queries])
