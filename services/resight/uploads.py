"""What taking in video means, in one process and in a cluster alike."""

import hashlib
import re
from collections.abc import Callable, Iterable

from resight.errors import InputError
from resight.names import check_name
from resight.times import TIMES_NS
from resight.v1.ingest_pb2 import UploadResponse
from resight.v1.shard_pb2 import ReadAttemptResponse
from resight.v1.topics_pb2 import FrameEvent, Source, SourceEnd
from resight.wire import FORMAT_VERSION


def live_source(camera: str, *, epoch: int, start_time_ns: int) -> Source:
    check_name(camera, of="camera")
    fingerprint = hashlib.sha256(b"live\0" + camera.encode()).hexdigest()[:32]
    return Source(  # under an id that no upload can have
        id=f"live-{fingerprint}",
        camera=camera,
        name="live",
        start_time_ns=start_time_ns,
        epoch=epoch,
        live=True,
    )


def checked_source(event: FrameEvent) -> Source:
    if event.format_version != FORMAT_VERSION:
        raise InputError(f"An upload must start with an event of format_version {FORMAT_VERSION}.")
    if not re.fullmatch(r"[0-9a-f]{16,64}", event.source.id):
        raise InputError("A source's id must be 16 to 64 lower-case hexadecimal digits.")
    if event.source.live:
        raise InputError("An upload is a recording; add a live camera with AddCamera.")
    check_name(event.source.camera, of="camera")
    check_name(event.source.name, of="recording")
    check_times([event.source.start_time_ns])
    return event.source


def check_times(times_ns: Iterable[int]) -> None:
    if any(time_ns not in TIMES_NS for time_ns in times_ns):
        raise InputError("A recording's times must lie between the years 1900 and 2199.")


def already_indexed(source: Source, earlier: ReadAttemptResponse) -> UploadResponse | None:
    """What the gallery holds of the source, if it is whole and was made with the same choices."""
    if earlier.HasField("result") and dict(source.choices).items() <= dict(earlier.source.choices).items():
        earlier.result.already_indexed = True
        return earlier.result
    return None


def check_choices(source: Source, earlier: ReadAttemptResponse) -> None:
    for name, value in earlier.source.choices.items():
        if name not in source.choices:  # an assumption would take the place of what the user stated
            raise InputError(
                f"{source.name} was indexed with --{name} {value}; give --{name} again to redo it."
            )


def relay(source: Source, events: Iterable[FrameEvent], send: Callable[[FrameEvent], None]) -> None:
    """Sends the chunks, numbered, and an end even after a failure, so that the stages let go of it."""
    end, number = SourceEnd(abandoned=True), 1
    try:
        for event in events:
            if event.HasField("end"):
                end = SourceEnd(damaged=event.end.damaged, abandoned=event.end.abandoned)
                break
            check_times(packet.capture_time_ns for packet in event.chunk.packets)
            send(FrameEvent(format_version=FORMAT_VERSION, source=source, chunk=event.chunk, number=number))
            number += 1
    finally:
        send(FrameEvent(format_version=FORMAT_VERSION, source=source, end=end, number=number))
