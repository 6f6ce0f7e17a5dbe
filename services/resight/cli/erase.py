from typing import Annotated

import typer

from resight.cli.connecting import connect
from resight.cli.options import Data, Reason, Server, Since, Until
from resight.counting import counted


def erase(
    sightings: Annotated[
        list[str] | None,
        typer.Option("--sighting", metavar="ID", help="This sighting. Repeat it for several."),
    ] = None,
    cameras: Annotated[
        list[str] | None, typer.Option("--camera", metavar="NAME", help="Everyone that this camera saw.")
    ] = None,
    since: Since = None,
    until: Until = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Remove sightings for good: by id, or by camera and time. Indexing again does not bring them back."""
    if cameras and len(cameras) > 1:  # as a single option, all but the last would be silently kept
        raise typer.BadParameter("Erase from one camera at a time.", param_hint="--camera")
    with connect(data, server) as gallery:
        erased = gallery.erase(
            sightings or (), camera=cameras[0] if cameras else None, since=since, until=until, reason=reason
        )
    print(f"Erased {counted(erased.sightings, 'sighting')}.")
