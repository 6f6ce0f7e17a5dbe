"""Records as checked events. Whatever these refuse is set aside."""

import math

from google.protobuf.message import DecodeError

from resight.errors import InputError
from resight.pictures import decode_picture
from resight.uploads import check_times, checked_source, live_source
from resight.v1.topics_pb2 import Erasure, FrameEvent, SightingEvent, Tracklet, TrackletEvent
from resight.wire import FORMAT_VERSION, unpack_kind


def _parse[E: (FrameEvent, TrackletEvent, SightingEvent, Erasure)](kind: type[E], value: bytes) -> E:
    try:
        event = kind.FromString(value)
    except DecodeError:
        raise InputError(f"It is not a {kind.__name__}.") from None
    if event.format_version != FORMAT_VERSION:
        raise InputError(
            f"Its format_version is {event.format_version}, and this Resight reads {FORMAT_VERSION}."
        )
    if not isinstance(event, Erasure) and not event.WhichOneof("body"):
        raise InputError("It has no body.")
    return event


def frame_event(topic: str, value: bytes) -> FrameEvent:
    event = _parse(FrameEvent, value)
    times = [packet.capture_time_ns for packet in event.chunk.packets]
    check_times(times)
    if topic == "files":
        checked_source(event)
    elif not all(times):
        raise InputError("A packet of live video has no capture_time_ns.")
    else:  # a sender need only name the camera
        event.ClearField("number")
        event.source.CopyFrom(
            live_source(event.source.camera, epoch=event.source.epoch, start_time_ns=min(times, default=0))
        )
    return event


def tracklet_event(value: bytes) -> TrackletEvent:
    event = _parse(TrackletEvent, value)
    if event.HasField("tracklet"):
        _check_tracklet(event.tracklet)
    return event


def sighting_event(value: bytes) -> SightingEvent:
    event = _parse(SightingEvent, value)
    if event.HasField("sighting"):
        _check_tracklet(event.sighting.tracklet)
        if not math.isclose(math.hypot(*event.sighting.embedding.vector), 1, abs_tol=0.01):
            raise InputError("Its vector is not of length 1.")
        for view in event.sighting.tracklet.views:  # or no later embedder could embed it
            decode_picture(view.crop_jpeg, name="One of its crops")
    return event


def erasure_of(value: bytes) -> Erasure:
    erasure = _parse(Erasure, value)
    if not (erasure.key and erasure.source.id) or (erasure.tracklet.id and not erasure.tracklet.views):
        raise InputError("It has no key, no source or no view.")
    return erasure


def _check_tracklet(tracklet: Tracklet) -> None:
    unpack_kind(tracklet.kind)
    if not (tracklet.id and tracklet.views):
        raise InputError("Its tracklet has no id or no view.")
