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
from resight.errors import AmbiguousPictureError, InputError
from resight.vocabulary import DEFAULT_TOP

if TYPE_CHECKING:
    from collections.abc import Sequence

    from resight.results import Match, SearchResult, Subject

log = logging.getLogger(__name__)


def search(
    images: Annotated[
        list[Path] | None,
        typer.Argument(metavar="IMAGE...", help="A crop or a photograph; or several, of the same subject."),
    ] = None,
    sightings: Annotated[
        list[str] | None,
        typer.Option("--sighting", metavar="ID", help="Search by this sighting. Repeatable."),
    ] = None,
    box: Annotated[
        str | None,
        typer.Option(metavar="X,Y,W,H", help="Search for this part of the first picture, in pixels."),
    ] = None,
    crop: Annotated[bool, typer.Option("--crop", help="Search for the whole picture.")] = False,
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
    with connect(
        data, server, detector=detector, embedder=embedder, device=device, precision=precision
    ) as gallery:
        try:
            result = gallery.search(
                *images,
                sightings=sightings or (),
                box=None if box is None else _parse_box(box),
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
        except AmbiguousPictureError as error:
            raise InputError(_choices(images[0], error.subjects)) from error
    if images and not (box or crop):
        subject = result.subject
        chosen = f"the {subject.kind} at {_box_text(subject)}" if subject.kind else "the whole picture"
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


def _parse_box(text: str) -> tuple[float, ...]:
    try:
        x, y, width, height = map(float, text.strip("[]() ").replace(",", " ").split())
    except ValueError:
        raise InputError(f"--box takes four numbers, as in --box 120,40,60,180; it got {text!r}.") from None
    return x, y, width, height


def _box_text(subject: Subject) -> str:
    return ",".join(f"{value:.0f}" for value in subject.box)


def _choices(image: Path, subjects: Sequence[Subject]) -> str:
    lines = [
        f"{image} shows {len(subjects)} people or vehicles. Add one of these (from left to right), or --crop:"
    ]
    for subject in subjects:
        lines.append(f"  --box {_box_text(subject):<22} {subject.kind}")
    return "\n".join(lines)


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
    from rich.console import Console
    from rich.table import Table

    from resight.times import clock_text, local_text

    table = Table(
        "#", "Score", "Camera", "Kind", "First seen", "For", "Best view", "Sighting", box=None, pad_edge=False
    )
    for rank, match in enumerate(matches, 1):
        table.add_row(
            str(rank),
            f"{match.score:.2f}" + ("" if match.likely else " unlikely"),
            match.camera,
            match.kind,
            local_text(match.first_seen),
            clock_text((match.last_seen - match.first_seen).total_seconds()),
            f"{match.recording} at {clock_text(match.offset_seconds)}, frame {match.frame}",
            match.sighting_id,
            style=None if match.likely else "dim",
        )
    # Wider than any row, so that nothing is cut short in a pipe. Names are never markup.
    Console(width=1000, markup=False, emoji=False, highlight=False).print(table)
