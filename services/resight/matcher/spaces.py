"""Which embedder serves each kind in a gallery. The gallery keeps a copy, so an upgrade strands nothing."""

import re
import shutil
import sqlite3
from collections.abc import Iterator, Mapping
from pathlib import Path

from resight.atomic import atomically, clear_abandoned, scratch_beside
from resight.errors import InputError
from resight.inference.bundle import MANIFEST, Bundle
from resight.inference.catalog import SHIPPED_EMBEDDER, find_bundle
from resight.matcher.database import transaction
from resight.matcher.vectors import (
    BATCH,
    Embed,
    count_embedded,
    drop_gradually,
    fill_gradually,
    fill_now,
    rebuild_index,
)
from resight.vocabulary import KINDS, Kind

_OWN_FOLDER = r"[0-9a-f]{16}"  # people may keep bundles of their own beside these


def embedder_for(kind: Kind, requested: Bundle | None) -> Bundle:
    serves = requested and kind in requested.manifest.thresholds
    return requested if requested and serves else find_bundle(SHIPPED_EMBEDDER, "embedder")


def spaces_of(bundle: Bundle) -> dict[str, str]:
    """Its fingerprint, by each kind that it serves."""
    if not bundle.manifest.thresholds:
        raise InputError(f"The embedder {bundle} serves no kind: its manifest has no threshold.")
    return dict.fromkeys(bundle.manifest.thresholds, bundle.manifest.fingerprint)


def contents_of(bundle: Bundle) -> dict[str, bytes]:
    """Each file by its name. A damaged graph is refused, which a cached engine would hide."""
    return {
        name: bundle.read_graph(name)
        if name in bundle.manifest.graphs
        else (bundle.folder / name).read_bytes()
        for name in bundle.files
    }


def check_embedder(requested: Bundle, own: Mapping[Kind, Bundle], *, gallery: str) -> None:
    for kind in requested.manifest.thresholds:
        if own[kind].manifest.fingerprint != requested.manifest.fingerprint:
            raise InputError(
                f"{gallery} was made with the embedder {own[kind]}, whose vectors cannot be compared with "
                f"those of {requested}; leave --embedder out, or change over with `resight reembed`."
            )


def stored_spaces(database: sqlite3.Connection) -> dict[str, str]:
    """By kind. Empty until something is indexed."""
    return dict(map(tuple, database.execute("SELECT kind, fingerprint FROM spaces")))


def spaces_in(folder: Path) -> dict[str, str]:
    with transaction(folder) as database:
        return stored_spaces(database)


def kept_embedder(folder: Path, space: str) -> Bundle:
    return Bundle.open(folder / "embedders" / space)


def embedders_for(folder: Path, requested: Bundle | None, *, settle: bool = False) -> dict[Kind, Bundle]:
    """The gallery's own, else the requested one for the kinds that it serves, else the shipped one.

    With `settle`, the choice becomes the gallery's own.
    """
    bundles = {}
    with transaction(folder, write=settle) as database:
        stored = stored_spaces(database)
        for kind in KINDS:
            if kind in stored:
                bundles[kind] = kept_embedder(folder, stored[kind])
            else:
                bundles[kind] = chosen = embedder_for(kind, requested)
                if settle:
                    keep_embedder(folder, chosen)
                    database.execute("INSERT INTO spaces VALUES (?, ?)", (kind, chosen.manifest.fingerprint))
    return bundles


def change_embedder(folder: Path, bundle: Bundle, embed: Embed) -> Iterator[tuple[int, int]]:
    """Yields the sightings done and their total. The caller must be the only one changing the embedder.

    The new vectors gather beside the old, so starting again after an interruption repeats one batch at most.
    """
    wanted = spaces_of(bundle).items()
    keep_embedder(folder, bundle)
    with atomically(folder / "embedders" / bundle.manifest.fingerprint / MANIFEST) as draft:
        shutil.copyfile(bundle.folder / MANIFEST, draft)  # the same weights may come with new thresholds
    done, total = count_embedded(folder, wanted)
    yield done, total
    if done == total:  # nothing is left to embed, so what is asked for is a fresh index
        for _ in rebuild_index(folder, wanted):
            yield done, total
    while True:
        for count in fill_gradually(folder, wanted, embed):
            done += count
            yield done, max(done, total)
        done, total = count_embedded(folder, wanted)
        if total - done <= BATCH:  # live cameras always add a few more, and wait while those are embedded
            break
    with transaction(folder, write=True) as database:
        fill_now(database, wanted, embed)
        database.executemany("REPLACE INTO spaces VALUES (?, ?)", wanted)
        spaces = stored_spaces(database)
    done, total = count_embedded(folder, wanted)
    for _ in drop_gradually(folder, spaces.items()):
        yield done, total
    drop_unused_embedders(folder)
    yield done, total


def drop_unused_embedders(folder: Path) -> None:
    clear_abandoned(folder / "embedders")
    used = spaces_in(folder).values()
    for copy in list(folder.glob("embedders/*")):
        if re.fullmatch(_OWN_FOLDER, copy.name) and copy.name not in used:
            with scratch_beside(copy) as scratch:  # so that one half removed is never taken for a whole one
                copy.rename(scratch / copy.name)


def keep_embedder(folder: Path, bundle: Bundle) -> None:
    target = folder / "embedders" / bundle.manifest.fingerprint
    if not target.exists():
        with atomically(target) as draft:
            draft.mkdir()
            for name, data in contents_of(bundle).items():
                (draft / name).write_bytes(data)
