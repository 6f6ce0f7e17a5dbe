import json
import logging
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from resight.cli.connecting import connect
from resight.cli.options import Data, Reason, Server

log = logging.getLogger(__name__)


def sighting(
    id: Annotated[str, typer.Argument(metavar="ID", help="From a search, a route or an alert.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write its crops and its reduced frame here.")
    ] = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Print one sighting as JSON."""
    from resight.exports import plain

    with connect(data, server) as gallery:
        found = gallery.sighting(id, reason=reason)
    print(json.dumps(plain(found), indent=2))
    if out:
        pictures = {"frame": found.frame_jpeg} | {
            f"crop-{n}": jpeg for n, jpeg in enumerate(found.crop_jpegs, 1)
        }
        out.mkdir(parents=True, exist_ok=True)
        for name, jpeg in pictures.items():
            (out / f"{quote(id, safe='')}-{name}.jpg").write_bytes(jpeg)
        log.info("Wrote %d pictures to %s.", len(pictures), out)
