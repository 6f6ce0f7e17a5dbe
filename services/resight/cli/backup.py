from pathlib import Path
from typing import Annotated

import typer

import resight
from resight.cli.connecting import gallery_folder, server_address
from resight.cli.options import Data, Reason
from resight.counting import counted
from resight.errors import InputError


def backup(
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new file, such as gallery.zip.")],
    reason: Reason = "",
    data: Data = None,
) -> None:
    """Write a gallery to one file. Indexing and serving go on meanwhile."""
    resight.backup(folder := _folder(data), out, reason=reason)
    print(f"Backed up {folder} to {out}.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="BACKUP", help="A file from `resight backup`.")],
    reason: Reason = "",
    data: Data = None,
) -> None:
    """Replace a gallery's sightings with a backup's. Whoever has been erased since stays erased."""
    from resight.times import local_text

    restored = resight.restore(file, _folder(data), reason=reason)
    print(f"Restored {counted(restored.sightings, 'sighting')}, as of {local_text(restored.made)}.")


def _folder(data: Path | None) -> Path:
    if server_address(data, None):
        raise InputError("RESIGHT_SERVER is set, but this works on a gallery's own machine; give --data.")
    return gallery_folder(data)
