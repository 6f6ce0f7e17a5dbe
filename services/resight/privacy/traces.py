"""Clears what is left of the erased and the expired, in the watchlist and in a gallery's files."""

from pathlib import Path

from resight.matcher.database import scrub
from resight.matcher.duties import doing
from resight.matcher.gallery import Gallery
from resight.privacy.rewriting import check_room
from resight.v1.shard_pb2 import ScanRequest
from resight.watching.watchlist import Watchlist


def clear_traces(folder: Path, watchlist: Watchlist, *, patience_seconds: float) -> None:
    with doing(folder, "forget", "recrop") as owed:
        if "forget" in owed:
            watchlist.forget(owed["forget"])
        if "recrop" in owed:
            watched = {id for entry in watchlist.entries() for id in entry.sighting_ids}
            shown = Gallery(folder).scan(ScanRequest(shown_ids=owed["recrop"] & watched)).shown
            watchlist.recrop({each.sighting.sighting_id: [*each.crop_jpegs] for each in shown})
    with doing(folder, "rewrite", "truncate") as owed:
        if owed:  # first, since a rewrite is of no use while some reader holds the log
            scrub(folder, rewrite=False, patience_seconds=patience_seconds)
        if "rewrite" in owed:
            check_room(folder)
            scrub(folder, rewrite=True, patience_seconds=patience_seconds)
