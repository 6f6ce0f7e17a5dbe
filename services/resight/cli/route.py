import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from resight.cli.connecting import connect
from resight.cli.options import (
    Cameras,
    Data,
    Detector,
    Device,
    Embedder,
    KindFilter,
    PrecisionChoice,
    Reason,
    Server,
    Since,
    Until,
)
from resight.cli.query import Box, Crop, Images, Rejected, Sightings, offering_boxes, parse_box
from resight.cli.reporting import print_table
from resight.errors import InputError

if TYPE_CHECKING:
    from resight.results import Route

log = logging.getLogger(__name__)


def route(
    images: Images = None,
    sightings: Sightings = None,
    rejected: Rejected = None,
    box: Box = None,
    crop: Crop = False,
    kind: KindFilter = None,
    cameras: Cameras = None,
    since: Since = None,
    until: Until = None,
    guess: Annotated[
        bool, typer.Option("--guess", help="With no likely match, start from the best one anyway.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a page with the pictures.")
    ] = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Find a person's or vehicle's likeliest journey across cameras."""
    from resight.atomic import atomically

    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's name ends in .html, unlike {report}.")
    with (
        connect(
            data, server, detector=detector, embedder=embedder, device=device, precision=precision
        ) as gallery,
        offering_boxes(images := images or []),
    ):
        found = gallery.route(
            *images,
            sightings=sightings or (),
            rejected=rejected or (),
            box=parse_box(box),
            crop=crop,
            kind=kind,
            cameras=cameras or (),
            since=since,
            until=until,
            guess=guess,
            reason=reason,
        )
    for part in found.incomplete:
        log.warning("Stops may be missing; not fully searched: %s.", part)
    for match in found.conflicts:
        log.info("Left out %s at %r: alike, but elsewhere at the time.", match.sighting_id, match.camera)
    if as_json:
        _print_json(found)
    elif found.stops:
        _print_table(found)
    else:
        print(f"No likely match among {found.searched:,} sightings. --guess starts from the nearest anyway.")
    if report:
        with atomically(report) as draft:
            draft.write_text(found.report(), "utf-8")
        log.info("Wrote %s.", report)


def _print_json(found: Route) -> None:
    from resight.exports import plain

    matches = {"stops": [*map(plain, found.stops)], "conflicts": [*map(plain, found.conflicts)]}
    print(json.dumps(plain(found) | matches, indent=2))


def _print_table(found: Route) -> None:
    from resight.times import clock_text, local_text

    rows = [
        (
            str(number),
            local_text(stop.first_seen),
            clock_text((stop.last_seen - stop.first_seen).total_seconds()),
            stop.camera,
            "confirmed" if stop.confirmed else f"{stop.score:.2f} {'likely' if stop.likely else 'possible'}",
            stop.sighting_id,
        )
        for number, stop in enumerate(found.stops, 1)
    ]
    print_table(("#", "First seen", "For", "Camera", "Score", "Sighting"), rows)
