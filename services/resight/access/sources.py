"""A sender names its recording's id, so it must be kept from naming another camera's."""

from pathlib import Path

from resight.errors import InputError
from resight.matcher.attempts import latest_attempt, source_of
from resight.matcher.database import transaction
from resight.v1.shard_pb2 import ReadAttemptResponse
from resight.v1.topics_pb2 import Source


def attempt_with_camera(folder: Path, source_id: str) -> ReadAttemptResponse:
    attempt = latest_attempt(folder, source_id)
    if attempt.HasField("source"):
        with transaction(folder) as database:
            attempt.source.camera = source_of(database, source_id).camera
    return attempt


def check_own(source: Source, earlier: Source) -> None:
    """Or the upload would replace the other's sightings."""
    if earlier.camera not in ("", source.camera):
        raise InputError("That id is another source's; derive one from both the camera and the content.")
