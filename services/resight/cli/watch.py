import logging
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

import typer

from resight.cli.connecting import connect, gallery_name
from resight.cli.options import (
    Cameras,
    Data,
    Detector,
    Device,
    Embedder,
    JsonList,
    KindFilter,
    PrecisionChoice,
    Reason,
    Server,
)
from resight.cli.query import Box, Crop, Images, Sightings, offering_boxes, parse_box
from resight.cli.reporting import new_app, print_json_list, print_table
from resight.errors import InputError
from resight.vocabulary import DEFAULT_WATCH_DAYS

log = logging.getLogger(__name__)

app = new_app("Be told when a person or vehicle appears again.")

_UNITS = {"m": "minutes", "h": "hours", "d": "days"}


@app.command()
def add(
    label: Annotated[str, typer.Option(metavar="TEXT", help="What its alerts are to call it.")],
    reason: Reason,
    images: Images = None,
    sightings: Sightings = None,
    box: Box = None,
    crop: Crop = False,
    kind: KindFilter = None,
    cameras: Cameras = None,
    expires: Annotated[
        str, typer.Option(metavar="TIME", help="A time, or one from now: 30m, 12h, 7d.")
    ] = f"{DEFAULT_WATCH_DAYS}d",
    data: Data = None,
    server: Server = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Raise an alert for each match that is indexed from now on. Prints the entry's id."""
    from resight.times import local_text

    length = re.fullmatch(r"([0-9]{1,6})([mhd])", expires)
    if not length and re.fullmatch(r"[0-9.]{1,6} ?[A-Za-z]+", expires):
        raise InputError(f"{expires!r} is not a length; write it in whole units, like 30m, 12h or 7d.")
    with (
        connect(
            data, server, detector=detector, embedder=embedder, device=device, precision=precision
        ) as gallery,
        offering_boxes(images := images or []),
    ):
        watch = gallery.add_watch(
            *images,
            label=label,
            reason=reason,
            sightings=sightings or (),
            box=parse_box(box),
            crop=crop,
            kind=kind,
            cameras=cameras or (),
            expires=timedelta(**{_UNITS[length[2]]: int(length[1])}) if length else expires,
        )
    log.info(
        "Watching %s for %r until %s.", gallery_name(data, server), watch.label, local_text(watch.expires)
    )
    print(watch.id)


@app.command("list")
def list_watches(as_json: JsonList = False, data: Data = None, server: Server = None) -> None:
    """Show each entry: who made it, why, and when it expires."""
    from resight.times import local_text

    with connect(data, server) as gallery:
        watches = gallery.watches()
    rows = [
        (
            watch.id,
            watch.label,
            local_text(watch.expires) + (", expired" if watch.expires <= datetime.now(UTC) else ""),
            ", ".join(watch.cameras) or "all",
            watch.made_by,
            repr(watch.reason),  # it may have several lines
        )
        for watch in watches
    ]
    if as_json:
        print_json_list(watches)
    elif rows:
        print_table(("Entry", "Label", "Expires", "Cameras", "Made by", "Reason"), rows)
    else:
        log.info("The watchlist of %s is empty.", gallery_name(data, server))


@app.command()
def remove(
    id: Annotated[str, typer.Argument(metavar="ID", help="From `resight watch list`.")],
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Remove an entry and its alerts."""
    with connect(data, server) as gallery:
        gallery.remove_watch(id, reason=reason)


@app.command()
def alerts(
    follow: Annotated[bool, typer.Option("--follow", help="Wait for more, until interrupted.")] = False,
    after: Annotated[int, typer.Option(metavar="N", help="Only alerts with a higher number.")] = 0,
    watch: Annotated[str, typer.Option("--watch", metavar="ID", help="Only this entry's.")] = "",
    form: Annotated[
        Literal["text", "csv", "jsonl"], typer.Option("--format", help="Each has a row for an alert.")
    ] = "text",
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Print the alerts, oldest first."""
    from resight import exports
    from resight.results import Alert
    from resight.times import local_text

    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]  # a pipe gets each alert at once
    with connect(data, server) as gallery, suppress(*[KeyboardInterrupt] * follow):
        found = gallery.alerts(after=after, watch=watch, follow=follow, reason=reason)
        if form == "csv":
            exports.write_records_csv(Alert, found, sys.stdout)
        elif form == "jsonl":
            exports.write_jsonl(found, sys.stdout)
        else:
            for alert in found:
                seen, score = local_text(alert.first_seen), f"{alert.score:.2f}"
                print(alert.number, seen, alert.camera, alert.label, score, alert.sighting_id, sep="\t")
