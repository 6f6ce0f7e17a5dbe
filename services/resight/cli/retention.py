from typing import Annotated

import typer

from resight.cli.connecting import connect, gallery_name
from resight.cli.options import Data, Reason, Server


def retention(
    days: Annotated[
        float | None, typer.Option(metavar="N", help="Change it. Live sightings that are older go at once.")
    ] = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Show or change how long live sightings are kept. Those of recordings stay until they are erased."""
    with connect(data, server) as gallery:
        if days is not None:
            gallery.set_retention(days, reason=reason)
        print(f"Days that {gallery_name(data, server)} keeps live sightings: {gallery.retention():g}")
