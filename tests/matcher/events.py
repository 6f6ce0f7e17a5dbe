"""Sightings as they reach the matcher."""

from resight.pictures import encode_jpeg
from resight.v1.topics_pb2 import SightingEvent, Tracklet, View
from resight.v1.types_pb2 import KIND_PERSON, PathPoint
from resight.wire import SECOND
from tests.scenes import BLUE, RED, draw

COLOURED, GREY = (
    encode_jpeg(draw(*figures, shape=(48, 48)), longest_side=48)
    for figures in ([(RED, 0, 0), (BLUE, 20, 0)], [])
)


def sighting(
    source, id, *, vector=(1, 0), revision=1, seen=(0, 1), kind=KIND_PERSON, space="s", crop=COLOURED
):
    tracklet = Tracklet(
        id=id,
        revision=revision,
        kind=kind,
        first_seen_ns=int(seen[0]) * SECOND,
        last_seen_ns=int(seen[1]) * SECOND,
        views=[View(frame=revision, crop_jpeg=crop)],
        path=[PathPoint(frame=revision)],
    )
    embedding = {"space": space, "vector": vector}
    return SightingEvent(source=source, sighting={"tracklet": tracklet, "embedding": embedding})
