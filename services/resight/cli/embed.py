import logging
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from resight.cli.connecting import connect
from resight.cli.options import Device, Embedder, PrecisionChoice
from resight.counting import counted
from resight.errors import InputError
from resight.vocabulary import Kind, Precision

if TYPE_CHECKING:
    from resight.inference.embedding import EmbeddingModel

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
    from resight.cli.progress import Meter
    from resight.pictures import decode_picture, pictures_in, read_picture_file

    paths = pictures_in(folder)
    if not paths:
        raise InputError(f"{folder} holds no pictures.")
    if data and not data.is_dir():
        raise InputError(f"There is no gallery at {data}.")
    if out.is_dir():
        raise InputError(f"{out} is a folder; --out names a file, such as vectors.npz.")
    names: list[str] = []

    def readable(meter: Meter) -> Iterator[bytes]:
        for done, path in enumerate(paths):
            meter.show(folder, done, len(paths))
            try:
                file = read_picture_file(path)
                decode_picture(file)
            except InputError as error:
                log.error("%s is left out. %s", path, error)
            else:
                names.append(path.name)
                yield file
        if not names:
            raise InputError(f"No picture in {folder} could be embedded.")

    with atomically(out) as draft, Meter("pictures") as meter:
        if data or server:
            with connect(data, server, embedder=embedder, device=device, precision=precision) as gallery:
                vectors = gallery.embed(readable(meter), kind=kind)  # one call, so one space
        else:
            model = _model(embedder, kind, device, precision)
            batches = batched(readable(meter), _AT_ONCE, strict=False)
            vectors = np.concatenate([model.embed(map(decode_picture, batch)) for batch in batches])
        with draft.open("wb") as file:
            np.savez(file, names=np.array(names), vectors=vectors)
    print(f"{out}: {counted(len(names), 'vector')} of {vectors.shape[1]} values")
    if len(names) < len(paths):
        raise typer.Exit(1)


def _model(embedder: str | None, kind: Kind, device: str, precision: Precision | None) -> EmbeddingModel:
    from resight.inference.catalog import find_bundle
    from resight.inference.models import Models
    from resight.matcher.spaces import embedder_for

    requested = find_bundle(embedder, "embedder") if embedder else None
    return Models(device, precision).embedder(embedder_for(kind, requested))
