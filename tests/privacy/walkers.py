"""Sightings with paths and pictures, as they reach the matcher."""

import resight
from resight.pictures import encode_jpeg
from resight.v1.topics_pb2 import SightingEvent, Tracklet
from resight.v1.types_pb2 import KIND_PERSON, Box
from resight.wire import SECOND
from tests.scenes import BLUE, RED, draw


def walker(source, id, x_at, *, frames=range(1, 41), y=60, closed=True, revision=1):
    """At ten frames a second. Its one view is in the last frame, with the red block of the meeting."""
    boxes = {n: Box(x=x_at(n), y=y, width=20, height=50) for n in frames}
    last, time_of = frames[-1], lambda n: source.start_time_ns + n * SECOND // 10
    picture = draw((BLUE, x_at(last), y), (RED, min(20 + 6 * last, 320), 60))
    crop = encode_jpeg(picture[y : y + 50, x_at(last) : x_at(last) + 20], longest_side=256)
    tracklet = Tracklet(
        id=id,
        revision=revision,
        closed=closed,
        kind=KIND_PERSON,
        first_frame=frames[0],
        last_frame=last,
        first_seen_ns=time_of(frames[0]),
        last_seen_ns=time_of(last),
        path=[{"frame": n, "box": box} for n, box in boxes.items()],
        views=[{"frame": last, "capture_time_ns": time_of(last), "box": boxes[last], "crop_jpeg": crop}],
        scene_jpeg=encode_jpeg(picture, longest_side=640),
        frame_width=320,
        frame_height=240,
    )
    return SightingEvent(
        source=source, sighting={"tracklet": tracklet, "embedding": {"space": "s", "vector": [1]}}
    )


def stored(folder):
    with resight.open(folder) as gallery:
        return {each.sighting_id: gallery.sighting(each) for each in gallery.sightings()}
