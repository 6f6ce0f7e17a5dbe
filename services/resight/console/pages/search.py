"""From a picture to its matches, their route, and each one's frame."""

from itertools import pairwise

import numpy as np
from starlette.responses import HTMLResponse, Response

from resight.boxes import cut, from_xywh
from resight.console.cards import Card
from resight.console.pages.cameras import cameras_of
from resight.console.query import Query
from resight.console.timeline import timeline_of
from resight.console.visit import Visit
from resight.errors import InputError
from resight.pictures import decode_picture, encode_jpeg
from resight.results import Route
from resight.vocabulary import DEFAULT_WATCH_DAYS, MAX_PICTURE_BYTES, MAX_TOP

_AT_ONCE = 24  # matches
_SHOWN_SIDE, _CHOICE_SIDE = 1280, 160  # pixels


def show(visit: Visit) -> Response:
    cameras, problem = cameras_of(visit)
    limits = {"max_bytes": MAX_PICTURE_BYTES, "watch_days": DEFAULT_WATCH_DAYS}
    return visit.page("search", cameras=cameras, problem=problem, **limits)


def subjects(visit: Visit) -> Response:
    """Sends the picture back upright, and as a JPEG, since browsers cannot show every format."""
    file = visit.file("picture")
    picture, found = decode_picture(file), visit.gallery.detect(file)
    found = [subject for subject in found if min(subject.box[2:]) > 0]
    crops = [encode_jpeg(cut(picture, from_xywh(np.array(s.box))), longest_side=_CHOICE_SIDE) for s in found]
    return visit.page(
        "subjects",
        jpeg=encode_jpeg(picture, longest_side=_SHOWN_SIDE, quality=85),
        height=picture.shape[0],
        width=picture.shape[1],
        subjects=[*zip(found, crops, strict=True)],
    )


def matches(visit: Visit) -> Response:
    query, top = Query.of(visit), int(visit.number("top") or _AT_ONCE)
    result = visit.gallery.search(
        *query.pictures,
        **query.likeness,
        rejected=query.rejected,
        since=visit.time("since"),
        until=visit.time("until"),
        top=top,
        all=True,
        reason=visit.reason(),
    )
    likely = [Card.of(match) for match in result.matches if match.likely]
    return visit.page(
        "matches",
        query=query,
        result=result,
        likely=likely,
        weak=[Card.of(match) for match in result.matches if not match.likely],
        timeline=timeline_of([*query.confirmed, *likely]),
        top=top,
        more=min(2 * top, MAX_TOP) if len(result.matches) == top < MAX_TOP else None,
    )


def route(visit: Visit) -> Response:
    query = Query.of(visit)
    found = _route(visit, query)
    stops = [*map(Card.of, found.stops)]
    return visit.page(
        "route",
        query=query,
        result=found,
        stops=stops,
        gaps=[later.first_seen - earlier.last_seen for earlier, later in pairwise(stops)],
        conflicts=[*map(Card.of, found.conflicts)],
        timeline=timeline_of(stops),
    )


def report(visit: Visit) -> Response:
    found = _route(visit, Query.of(visit))
    name = f"route-{found.made.astimezone(visit.zone):%Y-%m-%d-%H%M%S}.html"
    return HTMLResponse(
        found.report(visit.zone), headers={"Content-Disposition": f"attachment; filename={name}"}
    )


def sighting(visit: Visit) -> Response:
    try:
        seen = visit.gallery.sighting(visit.text("id"), reason=visit.text("reason"))
    except InputError as error:
        raise InputError(f"{error} It may have been erased, or replaced by a later one.") from None
    return visit.page("sighting", seen=seen, card=Card.of(seen))


def _route(visit: Visit, query: Query) -> Route:
    return visit.gallery.route(
        *query.pictures,
        **query.likeness,
        rejected=query.rejected,
        since=visit.time("since"),
        until=visit.time("until"),
        reason=visit.reason(),
    )
