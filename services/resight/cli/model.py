import re
from pathlib import Path
from typing import Annotated

import typer

from resight.cli.reporting import new_app
from resight.importing.options import Channels, ImportOptions, Layout, Scale
from resight.vocabulary import Kind

app = new_app("Bring your own detector or embedder.")


@app.command("import")
def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx")],
    layout: Annotated[Layout, typer.Option(help="The model's family. yolo is Ultralytics'.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new bundle's folder.")],
    channels: Annotated[
        Channels | None, typer.Option(help="The order of colours, if not the layout's.")
    ] = None,
    scale: Annotated[Scale | None, typer.Option(help="The range of pixels, if not the layout's.")] = None,
    size: Annotated[
        str | None, typer.Option(metavar="HEIGHTxWIDTH", help="The input's size, if the file leaves it free.")
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES|FILE", help="A detector's classes in order, if not COCO's: person,car,dog."
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="The detector's score that starts a track.")
    ] = None,
    kind: Annotated[Kind | None, typer.Option(help="What an embedder tells apart. [default: person]")] = None,
    name: Annotated[str | None, typer.Option(help="The bundle's name; the file's stem if omitted.")] = None,
    licence: Annotated[str | None, typer.Option(help="The model's terms, kept in the bundle.")] = None,
    check: Annotated[bool, typer.Option(help="Refuse a model that fails on the sample frames.")] = True,
) -> None:
    """Make a bundle, for --detector or --embedder, from an ONNX model."""
    from resight.importing.classes import read_classes
    from resight.importing.importer import import_model

    options = ImportOptions(
        layout=layout,
        channels=channels,
        scale=scale,
        size=None if size is None else _parse_size(size),
        classes=None if classes is None else read_classes(classes),
        threshold=threshold,
        kind=kind,
        name=name,
        licence=licence,
        check=check,
    )
    bundle = import_model(file, out, options)
    thresholds = ", ".join(f"{each} {value}" for each, value in bundle.manifest.thresholds.items())
    print(f"Imported {bundle}, with thresholds: {thresholds}. Use it with --{bundle.manifest.task} {out}")


def _parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)(?:[x×](\d+))?", text)):
        raise typer.BadParameter(f"{text!r} is not a size such as 384x640.", param_hint="--size")
    return int(match[1]), int(match[2] or match[1])
