import logging
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from resight.cli.camera import warn_of_unknown
from resight.cli.connecting import connect, gallery_name
from resight.cli.options import Data, Reason, Server
from resight.cli.reporting import new_app
from resight.counting import counted
from resight.errors import InputError

if TYPE_CHECKING:
    from resight.interface import Resight
    from resight.results import Erased

log = logging.getLogger(__name__)

app = new_app("Hide parts of a camera's view. Nothing there is detected or kept.")

_EXAMPLE = "'0,0 0.5,0 0.5,1 0,1'"
_Stored = Literal["erase", "keep"]
_Polygon = list[tuple[float, float]]
Name = Annotated[str, typer.Argument(metavar="CAMERA")]


@app.command("set")
def set_masks(
    camera: Name,
    polygons: Annotated[
        list[str],
        typer.Argument(metavar="POLYGON...", help=f"Corners as fractions of the frame: {_EXAMPLE}."),
    ],
    stored: Annotated[
        _Stored | None,
        typer.Option(help="What becomes of these regions in its stored sightings. Needed if it has any."),
    ] = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Replace a camera's masks. They hold for live video and for recordings under its name."""
    corners = [*map(_corners, polygons)]
    with connect(data, server) as gallery:
        erased = _replace(gallery, camera, corners, stored=stored, reason=reason)
    if stored == "erase":
        print(f"Erased {counted(erased.sightings, 'sighting')} inside.")


@app.command("list")
def list_masks(camera: Name, data: Data = None, server: Server = None) -> None:
    """Show a camera's masks, one to a line."""
    with connect(data, server) as gallery:
        polygons = gallery.masks(camera)
    for polygon in polygons:
        print(_text(polygon))
    if not polygons:
        log.info("The gallery %s has no mask for %r.", gallery_name(data, server), camera)


@app.command()
def clear(camera: Name, reason: Reason = "", data: Data = None, server: Server = None) -> None:
    """Remove all of a camera's masks."""
    with connect(data, server) as gallery:
        _replace(gallery, camera, [], stored=None, reason=reason)


def _replace(
    gallery: Resight, camera: str, polygons: list[_Polygon], *, stored: _Stored | None, reason: str
) -> Erased:
    before = gallery.masks(camera)
    erased = gallery.set_masks(camera, polygons, stored=stored, reason=reason)
    warn_of_unknown(gallery, camera)
    log.info("The camera %r now has %s.", camera, counted(len(polygons), "mask"))
    after = gallery.masks(camera)
    for polygon in before:
        if polygon not in after:
            log.info("Removed the mask '%s'.", _text(polygon))
    return erased


def _text(polygon: _Polygon) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in polygon)


def _corners(polygon: str) -> _Polygon:
    from resight.privacy.polygons import parse_polygon

    if len(polygon.split()) == 1:
        raise InputError(f"Put each polygon's corners in one pair of quotes, such as {_EXAMPLE}.")
    return parse_polygon(polygon)
