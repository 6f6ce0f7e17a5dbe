import logging
from typing import TYPE_CHECKING, Annotated

import typer

from resight.cli.camera import warn_of_unknown
from resight.cli.connecting import connect
from resight.cli.options import Cameras, Data, JsonList, KindFilter, Server, Since, Until
from resight.cli.reporting import new_app, print_json_list, print_table

if TYPE_CHECKING:
    from resight.results import TravelTime

log = logging.getLogger(__name__)

app = new_app("State, learn and list the travel times between cameras. Routes go by them.")

Name = Annotated[str, typer.Argument(metavar="CAMERA")]


@app.command("set")
def set_time(
    camera: Name,
    other: Name,
    least: Annotated[
        float,
        typer.Option(
            "--min", metavar="SECONDS", help="Nobody is faster. With 0, both may see someone at once."
        ),
    ],
    most: Annotated[float, typer.Option("--max", metavar="SECONDS", help="Most take no longer.")],
    data: Data = None,
    server: Server = None,
) -> None:
    """State a travel time. It runs from leaving one camera's view to entering the other's, either way."""
    with connect(data, server) as gallery:
        gallery.set_travel_time(camera, other, min_seconds=least, max_seconds=most)
        warn_of_unknown(gallery, camera, other)


@app.command()
def learn(
    kind: KindFilter = None,
    cameras: Cameras = None,
    since: Since = None,
    until: Until = None,
    data: Data = None,
    server: Server = None,
) -> None:
    """Learn them from the gallery's own likely matches. Stated ones stay."""
    with connect(data, server) as gallery:
        times = gallery.learn_travel_times(kind=kind, cameras=cameras or (), since=since, until=until)
    _print(
        times, none="Nothing was learned: too few were seen to pass between cameras that have no stated time."
    )


@app.command("list")
def list_times(as_json: JsonList = False, data: Data = None, server: Server = None) -> None:
    """Show each pair of cameras that has a travel time."""
    with connect(data, server) as gallery:
        times = gallery.travel_times()
    if as_json:
        print_json_list(times)
    else:
        _print(times, none="There is no travel time; add some with `resight travel set` or `learn`.")


@app.command()
def remove(camera: Name, other: Name, data: Data = None, server: Server = None) -> None:
    """Forget the time between two cameras."""
    with connect(data, server) as gallery:
        gallery.remove_travel_time(camera, other)


def _print(times: list[TravelTime], *, none: str) -> None:
    rows = [
        (
            time.camera,
            time.other_camera,
            f"{time.min_seconds:g} to {time.max_seconds:g}",
            f"{time.journeys} journeys" if time.journeys else "stated",
        )
        for time in times
    ]
    if rows:
        print_table(("Between", "And", "Seconds", "From"), rows)
    else:
        log.info("%s", none)
