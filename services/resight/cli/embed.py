import logging
import tempfile
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from resight.cli.connecting import connect
from resight.cli.options import Device, Embedder, PrecisionChoice
from resight.errors import InputError
from resight.vocabulary import Kind

log = logging.getLogger(__name__)

_AT_ONCE = 64


def embed(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Pictures of one person or vehicle each.")],
    out: Annotated[Path, typer.Option(metavar="FILE.npz", help="Where `names` and `vectors` go.")],
    kind: Annotated[Kind, typer.Option(help="What the pictures show.")] = "person",
    data: Annotated[Path | None, typer.Option(metavar="DIR", help="Use this gallery's embedder.")] = None,
    server: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Use this server's embedder.")
    ] = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Turn a folder of crops into unit vectors."""
    import numpy as np

    from resight.atomic import atomically
    from resight.cli.progress import Meter, counted
    from resight.pictures import pictures_in

    paths = pictures_in(folder)
    if not paths:
        raise InputError(f"{folder} holds no pictures.")
    if data and not data.is_dir():
        raise InputError(f"There is no gallery at {data}.")
    if out.is_dir():
        raise InputError(f"{out} is a folder; --out names a file, such as vectors.npz.")
    names, vectors, waiting = [], [], iter(paths)
    with (
        atomically(out) as draft,
        tempfile.TemporaryDirectory() as empty,  # a gallery with no embedder of its own
        connect(
            data or (None if server else Path(empty)),
            server,
            embedder=embedder,
            device=device,
            precision=precision,
        ) as gallery,
        Meter("pictures") as meter,
    ):
        while batch := list(islice(waiting, _AT_ONCE)):
            try:
                vectors.append(gallery.embed(batch, kind=kind))
                names += [path.name for path in batch]
            except InputError:  # one by one, to learn which is at fault
                for path in batch:
                    try:
                        vectors.append(gallery.embed([path], kind=kind))
                        names.append(path.name)
                    except InputError as error:
                        log.error("%s is left out. %s", path, error)
            meter.show(folder, len(names), len(paths))
        if not names:
            raise InputError(f"No picture in {folder} could be embedded.")
        with draft.open("wb") as file:
            np.savez(file, names=np.array(names), vectors=np.concatenate(vectors))
    print(f"{out}: {counted(len(names), 'vector')} of {vectors[0].shape[1]} values")
    if len(names) < len(paths):
        raise typer.Exit(1)
