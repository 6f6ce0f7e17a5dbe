import logging
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from resight.cli.connecting import connect, gallery_name
from resight.cli.options import Data, JsonList, Server
from resight.cli.reporting import new_app, print_json_list

if TYPE_CHECKING:
    from resight.interface import Resight

log = logging.getLogger(__name__)

app = new_app("Add, list and remove live cameras. `resight serve`, or a cluster, reads them.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command()
def add(
    name: Name,
    url: Annotated[
        str, typer.Argument(help="rtsp://, or http:// for MJPEG. With -, it is read from standard input.")
    ],
    data: Data = None,
    server: Server = None,
) -> None:
    """Follow a camera, now and after every restart."""
    with connect(data, server) as gallery:
        gallery.add_camera(name, sys.stdin.readline().strip() if url == "-" else url)
    log.info("Added the camera %r to the gallery %s.", name, gallery_name(data, server))


@app.command("list")
def list_cameras(
    as_json: JsonList = False,
    data: Data = None,
    server: Server = None,
) -> None:
    """Show each camera's name, host and health."""
    with connect(data, server) as gallery:
        cameras = gallery.cameras()
    if as_json:
        print_json_list(cameras)
    elif not cameras:
        log.info("The gallery %s has no live camera.", gallery_name(data, server))
    else:
        for camera in cameras:
            print(
                camera.name,
                camera.origin,
                "healthy" if camera.healthy else f"unhealthy: {camera.problem}",
                sep="\t",
            )


@app.command()
def remove(name: Name, data: Data = None, server: Server = None) -> None:
    """Stop following a camera. Its sightings stay."""
    with connect(data, server) as gallery:
        gallery.remove_camera(name)


def warn_of_unknown(gallery: Resight, *cameras: str) -> None:
    """A setting may come before its camera, but the name may also be mistyped."""
    known = {each.camera for each in gallery.recordings()} | {each.name for each in gallery.cameras()}
    for name in sorted(set(cameras) - known):
        log.warning("The gallery has no camera %r so far.", name)
