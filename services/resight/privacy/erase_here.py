"""Carries out a request to erase in one gallery."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from resight.matcher.attempts import source_of
from resight.matcher.blanking import lies_within
from resight.matcher.database import transaction
from resight.matcher.duties import owe
from resight.matcher.erasing import erasure_of, impose, with_path
from resight.matcher.gallery import stored_tracklet
from resight.matcher.passing import Passing
from resight.privacy.origins import as_erasure, has_successor, is_gone_for_good
from resight.privacy.requests import filter_to_erase
from resight.times import TIMES_NS
from resight.uploads import live_source
from resight.v1.privacy_pb2 import EraseRequest
from resight.v1.shard_pb2 import EraseHereRequest, EraseHereResponse
from resight.v1.topics_pb2 import Erasure, Source, Tracklet
from resight.watching.stored import Alert
from resight.watching.watchlist import Watchlist
from resight.wire import SECOND

_NAMED = "IN (SELECT value FROM json_each(?))"
_MASKING_NS = 2 * SECOND  # within which a running camera follows its new masks


def erase_here(
    folder: Path,
    asked: EraseHereRequest,
    watchlist: Watchlist,
    live_cameras: Iterable[str],
    is_here: Callable[[str], bool] = lambda camera: True,
) -> EraseHereResponse:
    """In one transaction, which leaves duties. `is_here` tells whether a camera belongs to this gallery.

    The watchlist remembers sightings that have since expired or been indexed again, so those count too.
    """
    request = asked.erase
    origins = [o for entry in watchlist.entries() for o in entry.traced() if is_here(o.source.camera)]
    alerts = [alert for alert in watchlist.alerts(after=0) if is_here(alert.camera)]
    remembered = {each.tracklet.id for each in origins} | {each.sighting_id for each in alerts}
    with transaction(folder, write=not asked.survey, create=False) as database:
        known = _known(database, request.sighting_ids)
        departed = remembered.intersection(request.sighting_ids) - known
        if asked.survey:
            cameras = {camera for (camera,) in database.execute("SELECT camera FROM recordings")}
            cameras.update(each.source.camera for each in origins)
            return EraseHereResponse(known_ids=known | departed, cameras=cameras)
        before = _count(database)
        changed = impose(database, _erasures(database, request, filter(is_here, live_cameras)), publish=True)
        if request.sighting_ids:
            origins = [each for each in origins if each.tracklet.id in departed]
        else:
            origins = [each for each in origins if _is_left_over(database, request, each)]
            departed = _alerted(database, request, alerts)
        changed |= impose(database, [as_erasure(each, request.regions) for each in origins], publish=True)
        for id in departed:
            owe(database, "forget", id)
        if changed:
            owe(database, "rewrite")
            owe(database, "checkpoint")
        return EraseHereResponse(sightings=before - _count(database))


def _known(database: sqlite3.Connection, ids: Sequence[str]) -> set[str]:
    rows = database.execute(
        f"SELECT id FROM sightings WHERE id {_NAMED} "
        f"UNION SELECT sighting FROM erasures WHERE sighting {_NAMED} AND sighting != ''",
        [json.dumps([*ids])] * 2,
    )
    return {id for (id,) in rows}


def _count(database: sqlite3.Connection) -> int:
    return int(database.execute("SELECT count(*) FROM sightings").fetchone()[0])


def _erasures(database: sqlite3.Connection, request: EraseRequest, live: Iterable[str]) -> list[Erasure]:
    ids, passing = json.dumps([*request.sighting_ids]), Passing.of(filter_to_erase(request))
    where, values = (f"id {_NAMED}", [ids]) if request.sighting_ids else passing.as_sql()
    query = f"SELECT key, recording, epoch, generation FROM sightings WHERE {where}"
    rows, erasures = database.execute(query, values).fetchall(), []
    for key, recording, epoch, generation in () if request.regions else rows:
        source = source_of(database, recording, epoch=epoch)
        whole = with_path(database, source, stored_tracklet(database, key))
        erasures.append(erasure_of(source, generation, whole))
    if not request.sighting_ids:
        erasures += _spans(request, _at_stake(database, {row["recording"] for row in rows}, live))
    return erasures


def _at_stake(database: sqlite3.Connection, touched: set[str], live: Iterable[str]) -> Iterable[Source]:
    """These recordings and those under way. A camera has none until its first sighting is stored."""
    sources = {each.id: each for each in (live_source(name, epoch=0, start_time_ns=0) for name in live)}
    for id, complete in database.execute("SELECT id, complete FROM recordings").fetchall():
        if id in touched or not complete:
            sources[id] = source_of(database, id)
    return sources.values()


def _spans(request: EraseRequest, sources: Iterable[Source]) -> Iterator[Erasure]:
    """They catch whoever is still on the way here, or whom only another detector finds."""
    since, until = Passing.of(filter_to_erase(request)).times_ns or (TIMES_NS[0], TIMES_NS[-1])
    now = time.time_ns() + _MASKING_NS * bool(request.regions)
    for source in sources:
        if request.camera in ("", source.camera):
            last = min(until, now if source.live else TIMES_NS[-1])  # a camera goes on working
            times = Tracklet(first_seen_ns=max(since, TIMES_NS[0]), last_seen_ns=last)
            span = erasure_of(source, 0, times, regions=request.regions)
            span.key = hashlib.sha256(span.SerializeToString()).hexdigest()[:32]
            if since <= last:
                yield span


def _passes(request: EraseRequest, camera: str, first_ns: int, last_ns: int) -> bool:
    since, until = Passing.of(filter_to_erase(request)).times_ns or (first_ns, last_ns)
    return request.camera in ("", camera) and last_ns >= since and first_ns <= until


def _is_left_over(database: sqlite3.Connection, request: EraseRequest, origin: Erasure) -> bool:
    """If a stored sighting shows the same person, its fate decides: it has the truer time, and every view."""
    seen = origin.tracklet
    return (
        _passes(request, origin.source.camera, seen.first_seen_ns, seen.last_seen_ns)
        and (not request.regions or lies_within(seen, seen.views, request.regions))
        and not is_gone_for_good(database, origin)
        and not has_successor(database, origin)
    )


def _alerted(database: sqlite3.Connection, request: EraseRequest, alerts: list[Alert]) -> set[str]:
    """The sightings that the request covers, and of which only an alert is left."""
    ids = [
        alert.sighting_id
        for alert in alerts
        if not request.regions
        and _passes(request, alert.camera, *[round(alert.first_seen.timestamp() * 1e6) * 1000] * 2)
    ]
    return set(ids) - _known(database, ids)
