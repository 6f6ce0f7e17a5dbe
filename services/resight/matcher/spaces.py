"""Which embedder serves each kind in a gallery. The gallery keeps a copy, so an upgrade strands nothing."""

import shutil
from pathlib import Path

from resight.atomic import atomically
from resight.errors import InputError
from resight.inference.bundle import Bundle
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.matcher.database import transaction
from resight.vocabulary import KINDS, Kind


def embedder_for(kind: Kind, requested: Bundle | None) -> Bundle:
    serves = requested and kind in requested.manifest.thresholds
    return requested if requested and serves else find_bundle(SHIPPED_EMBEDDER, "embedder")


def embedders_for(folder: Path, requested: Bundle | None, *, settle: bool = False) -> dict[Kind, Bundle]:
    """The gallery's own, else the requested one for the kinds that it serves, else the shipped one.

    With `settle`, the choice becomes the gallery's own.
    """
    bundles = {}
    with transaction(folder, write=settle) as database:
        stored = dict(map(tuple, database.execute("SELECT kind, fingerprint FROM spaces")))
        for kind in KINDS:
            wanted = requested if requested and kind in requested.manifest.thresholds else None
            if kind in stored:
                bundles[kind] = own = Bundle.open(folder / "embedders" / stored[kind])
                if wanted and wanted.manifest.fingerprint != stored[kind]:
                    raise InputError(
                        f"The gallery {folder} was made with the embedder {own}, whose vectors cannot be "
                        f"compared with those of {wanted}; leave --embedder out, or use another --data."
                    )
            else:
                bundles[kind] = chosen = embedder_for(kind, requested)
                if settle:
                    _copy(chosen, folder / "embedders" / chosen.manifest.fingerprint)
                    database.execute("INSERT INTO spaces VALUES (?, ?)", (kind, chosen.manifest.fingerprint))
    return bundles


def _copy(bundle: Bundle, target: Path) -> None:
    if not target.exists():
        with atomically(target) as draft:
            draft.mkdir()
            for name in bundle.files:
                shutil.copyfile(bundle.folder / name, draft / name)
