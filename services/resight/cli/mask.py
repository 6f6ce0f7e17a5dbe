from typing import Annotated, Literal

import typer

from resight.cli.camera import warn_of_unknown
from resight.cli.connecting import connect
from resight.cli.options import Data, Reason, Server
from resight.cli.reporting import new_app
from resight.counting import counted
from resight.errors import InputError

app = new_app("Hide parts of a camera's view, so that nothing there is detected or kept.")

Name = Annotated[str, typer.Argument(metavar="CAMERA")]


@app.command("set")
def set_masks(
    camera: Name,
    polygons: Annotated[
        list[str],
        typer.Argument(
            metavar="POLYGON...", help="Corners as fractions of the frame: '0,0 0.5,0 0.5,1 0,1'."
        ),
    ],
    stored: Annotated[
        Literal["erase", "keep"] | None,
        typer.Option(help="What becomes of these regions in its stored sightings. Needed if it has any."),
    ] = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Replace a camera's masks, for live video and for recordings under its name."""
    corners = [*map(_corners, polygons)]
    with connect(data, server) as gallery:
        erased = gallery.set_masks(camera, corners, stored=stored, reason=reason)
        warn_of_unknown(gallery, camera)
    if stored == "erase":
        print(f"The stored pictures are masked. Erased {counted(erased.sightings, 'sighting')} inside.")


@app.command("list")
def list_masks(camera: Name, data: Data = None, server: Server = None) -> None:
    """Show a camera's masks, one to a line."""
    with connect(data, server) as gallery:
        for polygon in gallery.masks(camera):
            print(*(f"{x:g},{y:g}" for x, y in polygon))


@app.command()
def clear(camera: Name, reason: Reason = "", data: Data = None, server: Server = None) -> None:
    """Remove all of a camera's masks."""
    with connect(data, server) as gallery:
        gallery.set_masks(camera, [], reason=reason)


def _corners(polygon: str) -> list[tuple[float, float]]:
    try:
        return [(float(x), float(y)) for x, y in (corner.split(",") for corner in polygon.split())]
    except ValueError:
        raise InputError(f"{polygon[:60]!r} is not a polygon, such as '0,0 0.5,0 0.5,1 0,1'.") from None
