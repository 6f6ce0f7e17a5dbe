import sys
from typing import Annotated, Literal

import typer

from resight.cli.connecting import connect
from resight.cli.options import Cameras, Data, KindFilter, Reason, Server, Since, Until


def export(
    form: Annotated[
        Literal["mot", "csv", "jsonl"],
        typer.Option(
            "--format", help="mot: one camera's boxes in every frame. csv, jsonl: a sighting a line."
        ),
    ],
    cameras: Cameras = None,
    kind: KindFilter = None,
    since: Since = None,
    until: Until = None,
    reason: Reason = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """Print a gallery's sightings or tracks."""
    import logging

    from resight import exports

    with connect(data, server) as gallery:
        recordings = [each for each in gallery.recordings() if not cameras or each.camera in cameras]
        found = gallery.sightings(
            kind=kind, cameras=cameras or (), since=since, until=until, paths=form == "mot", reason=reason
        )
        if form == "mot":
            exports.write_mot(found, recordings, sys.stdout)
        else:
            (exports.write_csv if form == "csv" else exports.write_jsonl)(found, sys.stdout)
    for recording in recordings:
        if not (recording.complete or recording.live):
            logging.getLogger(__name__).warning("%s is only partly indexed.", recording.name)
