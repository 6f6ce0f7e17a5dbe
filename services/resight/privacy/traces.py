"""Clears what is left of the erased and the expired, in the watchlist and in a gallery's files."""

from pathlib import Path

from resight.matcher.database import scrub, transaction
from resight.matcher.duties import doing
from resight.matcher.gallery import Gallery
from resight.privacy.origins import has_successor, is_gone_for_good
from resight.privacy.rewriting import check_room
from resight.v1.shard_pb2 import ScanRequest
from resight.watching.watchlist import Watchlist


def clear_traces(folder: Path, watchlist: Watchlist, *, patience_seconds: float) -> None:
    with doing(folder, "forget", "recrop") as owed:
        if "recrop" in owed:
            _recrop(folder, watchlist, owed["recrop"])
        if "forget" in owed:
            _forget(folder, watchlist, owed["forget"])
    with doing(folder, "rewrite", "truncate") as owed:
        if owed:  # first, since a rewrite is of no use while some reader holds the log
            scrub(folder, rewrite=False, patience_seconds=patience_seconds)
        if "rewrite" in owed:
            check_room(folder)
            scrub(folder, rewrite=True, patience_seconds=patience_seconds)


def _forget(folder: Path, watchlist: Watchlist, ids: set[str]) -> None:
    entries = watchlist.entries()
    with transaction(folder) as database:
        erased = {
            entry.id: {each.tracklet.id for each in entry.traced() if is_gone_for_good(database, each)}
            for entry in entries
        }
    watchlist.forget(ids.union(*erased.values()), sparing={id for id, own in erased.items() if not own})


def _recrop(folder: Path, watchlist: Watchlist, ids: set[str]) -> None:
    watched = [entry for entry in watchlist.entries() if not ids.isdisjoint(entry.sighting_ids)]
    for entry in watched:
        with transaction(folder) as database:
            same = {
                each.tracklet.id for each in entry.traced() if has_successor(database, each, same_id=True)
            }
        shown = Gallery(folder).scan(ScanRequest(shown_ids=ids & same)).shown
        watchlist.recrop(entry, {each.sighting.sighting_id: [*each.crop_jpegs] for each in shown})
    if watched:
        watchlist.store.scrub()
