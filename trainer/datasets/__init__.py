"""Data sets, recognised by what their folders hold."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from resight.errors import InputError
from trainer.datasets import cuhk03_part, listed, matlab, mot, partial, plain, three_folders, vehicle_pairs
from trainer.datasets.labelled import CropSet
from trainer.datasets.scenes import SceneSet

Dataset = CropSet | SceneSet


class _Layout(NamedTuple):
    name: str
    holds: tuple[str, ...]
    load: Callable[..., Dataset]
    variants: tuple[str, ...] = ()


_KINDS = ("person", "vehicle")
_LAYOUTS = (
    _Layout("Market-1501 or CUHK03", three_folders.MARKET_FOLDERS, three_folders.load_market_or_cuhk03),
    _Layout("MSMT17", listed.MSMT_FILES, listed.load_msmt17),
    _Layout("VeRi-776", three_folders.VERI_FOLDERS, three_folders.load_veri),
    _Layout("VehicleID", listed.VEHICLE_ID_FILES, listed.load_vehicle_id, ("800", "1600", "2400")),
    _Layout("your own split", three_folders.PLAIN_FOLDERS, three_folders.load_like_market, _KINDS),
    _Layout("Partial-REID", partial.REID_FOLDERS, partial.load_partial_reid),
    _Layout("Partial-iLIDS", partial.ILIDS_FOLDERS, partial.load_partial_ilids),
    _Layout("CUHK-SYSU", matlab.SYSU_FILES, matlab.load_sysu, ("50", "100", "500", "1000", "2000", "4000")),
    _Layout("PRW", matlab.PRW_FILES, matlab.load_prw, ("cross-camera",)),
    _Layout("the Vehicle Re-ID Dataset", vehicle_pairs.FOLDERS, vehicle_pairs.load),
    _Layout("part of CUHK03", cuhk03_part.FOLDERS, cuhk03_part.load),
)


def load_dataset(folder: Path) -> Dataset:
    """A variant may follow the folder's name: `VehicleID:2400`, `CUHK-SYSU:4000`, `my-cars:vehicle`."""
    root, variant = folder, []
    if not folder.exists() and ":" in folder.name:
        name, *variant = folder.name.rsplit(":", 1)
        root = folder.parent / name
    if not root.is_dir():
        raise InputError(f"There is no folder {root}.")
    if any(name in root.resolve().name.lower() for name in ("dukemtmc", "occluded_duke", "occluded-duke")):
        raise InputError("DukeMTMC was withdrawn by its authors, so Resight does not read it.")
    layout = _layout_of(root)
    if not set(variant) <= set(layout.variants):
        raise InputError(
            f"{layout.name} has no variant {variant[0]}; it has {', '.join(layout.variants) or 'none'}."
        )
    return layout.load(root, *variant)


def _layout_of(root: Path) -> _Layout:
    for layout in _LAYOUTS:
        if all((root / name).exists() for name in layout.holds):
            return layout
    if mot.sequences_in(root):
        return _Layout("MOTChallenge", mot.FILES, mot.load)
    if plain.recognise(root):
        return _Layout("A set of plain folders", (), plain.load, _KINDS)
    expected = "".join(f"\n  {layout.name}: {', '.join(layout.holds)}" for layout in _LAYOUTS)
    raise InputError(
        f"{root} is not a known data set. It should hold one of these:{expected}"
        f"\n  MOTChallenge: {', '.join(mot.FILES)}, img1; or folders that hold them"
        f"\n  your own: a folder of pictures for each of at least {plain.FEWEST} identities"
    )
