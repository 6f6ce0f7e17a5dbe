from starlette.responses import Response

from resight.console.pages.cameras import cameras_of
from resight.console.visit import Visit
from resight.counting import counted
from resight.errors import InputError


def show(visit: Visit) -> Response:
    cameras, problem = cameras_of(visit)
    return visit.page("erase", cameras=cameras, problem=problem, days=visit.gallery.retention())


def span(visit: Visit) -> Response:
    camera, since, until = visit.text("camera") or None, visit.time("since"), visit.time("until")
    if not (camera or since or until):
        raise InputError("Choose a camera, a time span, or both.")
    erased = visit.gallery.erase(camera=camera, since=since, until=until, reason=visit.reason())
    return _told(visit, erased.sightings)


def sightings(visit: Visit) -> Response:
    if not (ids := visit.texts("id")):
        raise InputError("Choose a sighting to erase.")
    return _told(visit, visit.gallery.erase(ids, reason=visit.reason()).sightings)


def retention(visit: Visit) -> Response:
    visit.gallery.set_retention(visit.number("days") or 0, reason=visit.reason())
    return visit.notice("The retention is changed.")


def _told(visit: Visit, count: int) -> Response:
    return visit.notice(f"Erased {counted(count, 'sighting')}.")
