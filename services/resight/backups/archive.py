"""A backup's format: a ZIP file of a gallery's databases and embedders, with a manifest."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec

from resight.errors import InputError, ResightError

FORMAT_VERSION = 1
STATE_FILES = "watching.sqlite", "travel.sqlite", "access.sqlite"
IDENTITY = "backups", "gallery"  # in the registry: made by the first backup, and so shared by all later ones

_MANIFEST = "resight-backup.json"
_NAME = r"^(\w+\.sqlite|embedders/[0-9a-f]+/\w+\.\w+)\Z"


class _Versioned(msgspec.Struct, frozen=True):
    format_version: int


class Manifest(_Versioned, frozen=True):
    made: Annotated[datetime, msgspec.Meta(tz=True)]
    files: list[Annotated[str, msgspec.Meta(pattern=_NAME)]]


def pack(folder: Path, file: Path, made: datetime) -> None:
    """Uncompressed, since pictures and vectors hardly shrink."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    file.touch(0o600)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_MANIFEST, msgspec.json.encode(Manifest(FORMAT_VERSION, made, names)))
        for name in names:
            archive.write(folder / name, name)


def checked(file: Path) -> Manifest:
    """Reads all of it, against its checksums."""
    with _opened(file) as archive:
        text = archive.read(_MANIFEST)
        if (version := msgspec.json.decode(text, type=_Versioned).format_version) > FORMAT_VERSION:
            raise ResightError(f"The backup {file} has format {version}, from a newer Resight; upgrade.")
        manifest = msgspec.json.decode(text, type=Manifest)
        if archive.testzip() or {*archive.namelist()} != {_MANIFEST, *manifest.files}:
            raise zipfile.BadZipFile
        return manifest


def unpack(file: Path, manifest: Manifest, folder: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        for name in manifest.files:
            Path(archive.extract(name, folder)).chmod(0o600)


@contextmanager
def _opened(file: Path) -> Iterator[zipfile.ZipFile]:
    if not file.is_file():
        raise InputError(f"There is no file {file}; a backup is one that `resight backup` wrote.")
    with file.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                yield archive
        # Damage to a header can pass for encryption, an unknown method, a bad name or a bad offset.
        except (zipfile.BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError) as error:
            raise InputError(f"{file} is damaged, or is not a backup; nothing was restored.") from error
