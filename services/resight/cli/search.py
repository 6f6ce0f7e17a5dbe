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
from resight.cli.query import Box, Crop, Images, Rejected, Sightings, box_text, offering_boxes, parse_box
from resight.cli.reporting import print_table
from resight.errors import InputError
from resight.vocabulary import DEFAULT_TOP

if TYPE_CHECKING:
    from collections.abc import Sequence

    from resight.results import Match, SearchResult

log = logging.getLogger(__name__)


def search(
    images: Images = None,
    sightings: Sightings = None,
    rejected: Rejected = None,
    box: Box = None,
    crop: Crop = False,
    kind: KindFilter = None,
    cameras: Cameras = None,
    since: Since = None,
    until: Until = None,
    top: Annotated[int, typer.Option(metavar="K", help="At most this many matches.")] = DEFAULT_TOP,
    keep_all: Annotated[
        bool, typer.Option("--all", help="Keep sightings below the match threshold.")
    ] = False,
    rerank: Annotated[
        bool, typer.Option("--rerank", help="Search again, with the best matches added to the query.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")] = False,
    sheet: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also draw the matches as a JPEG or PNG.")
    ] = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Find where and when else a person or vehicle was seen."""
    images = images or []
    if sheet and sheet.suffix.lower() not in (".jpg", ".jpeg", ".png", ".webp", ".pdf"):
        raise InputError(f"A sheet's name ends in .jpg, .png, .webp or .pdf, unlike {sheet}.")
    if sheet and sheet.exists() and any(image.exists() and sheet.samefile(image) for image in images):
        raise InputError(f"The sheet would overwrite the query {sheet}; choose another file.")
    with (
        connect(
            data, server, detector=detector, embedder=embedder, device=device, precision=precision
        ) as gallery,
        offering_boxes(images),
    ):
        result = gallery.search(
            *images,
            sightings=sightings or (),
            rejected=rejected or (),
            box=parse_box(box),
            crop=crop,
            kind=kind,
            cameras=cameras or (),
            since=since,
            until=until,
            top=top,
            all=keep_all,
            rerank=rerank,
            reason=reason,
        )
    if images and not (box or crop):
        subject = result.subject
        chosen = f"the {subject.kind} at {box_text(subject)}" if subject.kind else "the whole picture"
        log.info("Searched for %s.", chosen)
    for part in result.incomplete:
        log.warning("Matches may be missing: %s is only partly indexed, or out of reach.", part)
    if as_json:
        _print_json(result)
    elif result.matches:
        _print_table(result.matches)
    elif keep_all or not result.searched:
        print("No sighting passes the filters.")
    else:
        print(f"No likely match among {result.searched:,} sightings. --all shows the nearest anyway.")
    if sheet:
        from resight.pictures import read_picture
        from resight.sheet import write_sheet

        write_sheet(sheet, read_picture(images[0]) if images else None, result)
        log.info("Wrote %s.", sheet)


def _print_json(result: SearchResult) -> None:
    from resight.exports import plain

    answer = {
        "matches": [plain(match) for match in result.matches],
        "subject": plain(result.subject),
        "incomplete": result.incomplete,
        "searched": result.searched,
    }
    print(json.dumps(answer, indent=2))


def _print_table(matches: Sequence[Match]) -> None:
    from resight.times import clock_text, local_text

    def best_view(match: Match) -> str:
        offset = f" at {clock_text(match.offset_seconds)}" if match.offset_seconds else ""  # none if live
        return f"{match.recording}{offset}, frame {match.frame}"

    rows = [
        (
            str(rank),
            f"{match.score:.2f}" + ("" if match.likely else " unlikely"),
            match.camera,
            match.kind,
            local_text(match.first_seen),
            clock_text((match.last_seen - match.first_seen).total_seconds()),
            best_view(match),
            match.sighting_id,
        )
        for rank, match in enumerate(matches, 1)
    ]
    columns = "#", "Score", "Camera", "Kind", "First seen", "For", "Best view", "Sighting"
    print_table(columns, rows, dim={n for n, match in enumerate(matches) if not match.likely})
