"""Masks are edited as text, one region a line, which clicks on the picture also write."""

from typing import Final

from starlette.responses import Response

from resight.console.pages.cameras import latest_sightings
from resight.console.visit import Visit
from resight.counting import counted
from resight.privacy.polygons import parse_polygon

_STORED: Final = "erase", "keep"


def show(visit: Visit) -> Response:
    camera = visit.text("camera")
    lines = (" ".join(f"{100 * x:g},{100 * y:g}" for x, y in each) for each in visit.gallery.masks(camera))
    seen = next(iter(latest_sightings(visit, camera, 1, "Drawing a camera's masks.")), None)
    return visit.page("masks", camera=camera, regions="".join(f"{line}\n" for line in lines), seen=seen)


def save(visit: Visit) -> Response:
    polygons = [parse_polygon(line, whole=100) for line in visit.text("regions").splitlines() if line.strip()]
    stored = next((each for each in _STORED if each == visit.text("stored")), None)
    erased = visit.gallery.set_masks(visit.text("camera"), polygons, stored=stored, reason=visit.reason())
    inside = f" Erased {counted(erased.sightings, 'sighting')} inside." * (stored == "erase")
    return visit.notice(f"The camera now has {counted(len(polygons), 'mask')}.{inside}")
