"""Live cameras and those that are known only by their recordings, in one list."""

import heapq
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from resight.console.cards import Card
from resight.console.visit import Visit
from resight.errors import InputError, OutageError
from resight.results import Camera, PicturedSighting, Recording

_RECENT = 8  # sightings; each is an entry of the audit trail
_LOOKS_BACK = timedelta(minutes=10), timedelta(days=1)


@dataclass
class Listed:
    name: str
    live: Camera | None = None
    recordings: list[Recording] = field(default_factory=list)


def cameras_of(visit: Visit) -> tuple[list[Listed], str]:
    """By name, and why some may be missing: a shard that is away must not keep anyone from searching."""
    listed: dict[str, Listed] = {}
    problem = ""
    try:
        listed |= {camera.name: Listed(camera.name, camera) for camera in visit.gallery.cameras()}
        for recording in visit.gallery.recordings():
            listed.setdefault(recording.camera, Listed(recording.camera)).recordings.append(recording)
    except OutageError as error:
        problem = f"Some cameras may be missing from the list. {error}"
    return sorted(listed.values(), key=lambda each: each.name.casefold()), problem


def latest_sightings(visit: Visit, camera: str, count: int, reason: str) -> list[PicturedSighting]:
    """Newest first. A list starts with the oldest, so it first looks only a little way back."""
    gallery, now = visit.gallery, datetime.now(UTC)
    held = [each for each in gallery.recordings() if each.camera == camera and each.sightings]
    if not held:
        return []
    starts = [now - back for back in _LOOKS_BACK if held[-1].live] + [held[-1].start]
    for since in starts:
        listed = gallery.sightings(cameras=camera, since=since, reason=reason)
        if found := heapq.nlargest(count, listed, key=lambda each: each.first_seen):
            return [gallery.sighting(each, reason=reason) for each in found]
    return []


def show(visit: Visit) -> Response:
    cameras, problem = cameras_of(visit)
    return visit.page("cameras", cameras=cameras, problem=problem)


def recent(visit: Visit) -> Response:
    camera = visit.text("camera")
    found = latest_sightings(visit, camera, _RECENT, "Looking at a camera's recent sightings.")
    return visit.page("recent", camera=camera, cards=[*map(Card.of, found)])


def add(visit: Visit) -> Response:
    if not (url := visit.text("url").strip()):
        raise InputError("Give the camera's address.")
    visit.gallery.add_camera(visit.text("name").strip(), url)
    return visit.notice("The camera is added.")


def remove(visit: Visit) -> Response:
    visit.gallery.remove_camera(visit.text("name"))
    return visit.notice("The camera is removed. Its sightings stay.")
