"""A sender names its recording's id, so it must be kept from naming another camera's, or a live one's."""

from collections.abc import Iterable
from pathlib import Path

from resight.errors import InputError
from resight.matcher.attempts import latest_attempt, source_of
from resight.matcher.database import transaction
from resight.uploads import live_source
from resight.v1.shard_pb2 import ReadAttemptResponse
from resight.v1.topics_pb2 import Source


def attempt_with_camera(folder: Path, source_id: str) -> ReadAttemptResponse:
    attempt = latest_attempt(folder, source_id)
    if attempt.HasField("source"):
        with transaction(folder) as database:
            attempt.source.camera = source_of(database, source_id).camera
    return attempt


def check_own(source: Source, earlier: Source, live_cameras: Iterable[str]) -> None:
    """Or the upload would replace the other's sightings, or stop its tracking."""
    live = {live_source(name, epoch=0, start_time_ns=0).id for name in (source.camera, *live_cameras)}
    if source.id in live or earlier.camera not in ("", source.camera):
        raise InputError("That id is another source's; derive one from both the camera and the content.")
