"""A gallery's record of who was erased, and its effect on what is stored and on what arrives."""

import hashlib
import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from resight.matcher.attempts import source_of
from resight.matcher.blanking import blank
from resight.matcher.database import transaction
from resight.matcher.duties import kafka_key, owe
from resight.matcher.footprint import Footprint, span_of
from resight.matcher.gallery import stored_tracklet
from resight.matcher.passing import Passing
from resight.privacy.requests import filter_to_erase
from resight.times import TIMES_NS
from resight.v1.matcher_pb2 import SightingRecord
from resight.v1.shard_pb2 import EraseHereRequest, EraseHereResponse
from resight.v1.topics_pb2 import Erasure, Source, Tracklet, View
from resight.wire import FORMAT_VERSION

_MAX_POINTS = 10_000  # of a path, so that an erasure fits one Kafka record
_NAMED = "IN (SELECT value FROM json_each(?))"


def erase_here(folder: Path, asked: EraseHereRequest) -> EraseHereResponse:
    """In one transaction, which leaves duties."""
    request, ids = asked.erase, json.dumps([*asked.erase.sighting_ids])
    if asked.survey:
        with transaction(folder) as database:
            known = database.execute(
                f"SELECT id FROM sightings WHERE id {_NAMED} "
                f"UNION SELECT sighting FROM erasures WHERE sighting {_NAMED} AND sighting != ''",
                (ids, ids),
            )
            cameras = database.execute("SELECT DISTINCT camera FROM recordings")
            return EraseHereResponse(known_ids=[id for (id,) in known], cameras=[c for (c,) in cameras])
    passing = Passing.of(filter_to_erase(request))
    where, values = (f"id {_NAMED}", [ids]) if request.sighting_ids else passing.as_sql()
    with transaction(folder, write=True, create=False) as database:
        rows = database.execute(f"SELECT * FROM sightings WHERE {where}", values).fetchall()
        erasures = []
        for row in rows:
            source = source_of(database, row["recording"], epoch=row["epoch"])
            tracklet = _with_path(database, source, stored_tracklet(database, row["key"]))
            erasures.append(_erasure(source, row["generation"], tracklet))
        spans = [] if request.sighting_ids else _spans(database, passing, {row["recording"] for row in rows})
        impose(database, [*erasures, *spans], publish=True)
        if rows:
            owe(database, "rewrite")
            owe(database, "checkpoint")
    return EraseHereResponse(sightings=len(rows))


def impose(database: sqlite3.Connection, erasures: Iterable[Erasure], *, publish: bool) -> bool:
    """Records them, and rids the gallery of whoever they name. False if no picture of them was there."""
    news = [kept for each in erasures if (kept := _record(database, each, publish=publish))]
    changed = sum(_remove(database, each) for each in news)
    for _, same in groupby(sorted(news, key=lambda each: each.source.id), lambda each: each.source.id):
        own = list(same)
        changed += _screen_stored(database, own[0].source, [*map(_bounds, own)])
    if changed:
        owe(database, "truncate")
    return bool(changed)


def screen(database: sqlite3.Connection, source: Source, generation: int, tracklet: Tracklet) -> bool:
    """Whether a sighting may be stored, once anyone erased has been painted out of it."""
    near = _near(database, source, span_of(tracklet, live=source.live))
    own = _recorded(database, _key(source, tracklet))
    if own and tracklet.closed:
        owe(database, "checkpoint")
    if not near and not own:
        return True
    whole = _with_path(database, source, tracklet)
    if own or _is_covered(near, source, generation, whole):
        impose(database, [_erasure(source, generation, whole, echo=not own or own.echo)], publish=True)
        return False
    if blank(tracklet, _footprints(near)):
        owe(database, "resend", kafka_key(tracklet.id, source.epoch, generation))
    return True


def is_erased(database: sqlite3.Connection, source: Source, tracklet: Tracklet) -> bool:
    return _recorded(database, _key(source, tracklet)) is not None


def count_erased(database: sqlite3.Connection, source: Source) -> int | None:
    """Of this attempt's sightings. None if nothing was ever erased from the recording."""
    query = "SELECT sum(epoch = ? AND sighting != '') FROM erasures WHERE recording = ?"
    count: int | None = database.execute(query, (source.epoch, source.id)).fetchone()[0]
    return count


def _key(source: Source, tracklet: Tracklet) -> str:
    """With its epoch, since another detector may give the same id to someone else."""
    return f"{tracklet.id}/{source.epoch}"


def _erasure(source: Source, generation: int, tracklet: Tracklet, *, echo: bool = False) -> Erasure:
    kept = ("id", "first_frame", "last_frame", "first_seen_ns", "last_seen_ns", "path")
    views = [View(frame=v.frame, capture_time_ns=v.capture_time_ns, box=v.box) for v in tracklet.views]
    return Erasure(
        format_version=FORMAT_VERSION,
        key=_key(source, tracklet),
        source=Source(**{f: getattr(source, f) for f in ("id", "camera", "start_time_ns", "epoch", "live")}),
        generation=generation,
        tracklet=Tracklet(views=views, **{name: getattr(tracklet, name) for name in kept}),
        echo=echo,
    )


def _spans(database: sqlite3.Connection, passing: Passing, touched: set[str]) -> Iterator[Erasure]:
    """They catch whoever is still on the way here, or whom only another detector finds."""
    since, until = passing.times_ns or (TIMES_NS[0], TIMES_NS[-1])
    for id, camera, complete in database.execute("SELECT id, camera, complete FROM recordings").fetchall():
        if (id in touched or not complete) and (not passing.cameras or camera in passing.cameras):
            source = source_of(database, id)
            last = min(until, time.time_ns() if source.live else TIMES_NS[-1])  # a camera goes on working
            span = _erasure(source, 0, Tracklet(first_seen_ns=max(since, TIMES_NS[0]), last_seen_ns=last))
            span.key = hashlib.sha256(span.SerializeToString()).hexdigest()[:32]
            if since <= last:
                yield span


def _recorded(database: sqlite3.Connection, key: str) -> Erasure | None:
    row = database.execute("SELECT erasure FROM erasures WHERE key = ?", (key,)).fetchone()
    return Erasure.FromString(row[0]) if row else None


def _record(database: sqlite3.Connection, erasure: Erasure, *, publish: bool) -> Erasure | None:
    """None if it tells nothing new. Someone who is erased while in view goes on adding to their path."""
    path = erasure.tracklet.path
    points = {point.frame: point for point in path}
    if earlier := _recorded(database, erasure.key):
        if erasure.tracklet.last_frame <= earlier.tracklet.last_frame:
            return None
        points |= {point.frame: point for point in earlier.tracklet.path}
    ordered = [points[frame] for frame in sorted(points)]
    del path[:]
    path.extend([*ordered[: -1 : len(ordered) // _MAX_POINTS + 1], *ordered[-1:]])
    place = erasure.key, erasure.source.id, erasure.source.epoch, erasure.tracklet.id, *_bounds(erasure)
    database.execute(f"REPLACE INTO erasures VALUES (?{', ?' * 6})", (*place, erasure.SerializeToString()))
    if publish:
        owe(database, "publish", erasure.key)
    return erasure


def _bounds(erasure: Erasure) -> tuple[int, int]:
    if erasure.tracklet.id:
        footprint = Footprint(erasure.tracklet, live=erasure.source.live)
        return footprint.first - footprint.reach, footprint.last + footprint.reach
    return span_of(erasure.tracklet, live=True) if erasure.source.live else (0, TIMES_NS[-1])


def _remove(database: sqlite3.Connection, erasure: Erasure) -> int:
    which = erasure.tracklet.id, erasure.source.epoch
    database.execute("DELETE FROM paths WHERE (sighting, epoch) = (?, ?)", which)
    if removed := database.execute("DELETE FROM sightings WHERE (id, epoch) = (?, ?)", which).rowcount:
        owe(database, "forget", erasure.tracklet.id)
    return removed


def _screen_stored(database: sqlite3.Connection, recording: Source, bounds: Sequence[tuple[int, int]]) -> int:
    """Returns how many of the recording's sightings it blanked or removed."""
    first, last = min(first for first, _ in bounds), max(last for _, last in bounds)
    rows = database.execute(
        "SELECT key, epoch, generation, record FROM sightings "
        "WHERE camera = ? AND last_seen_ns >= ? AND first_seen_ns <= ? AND +recording = ?",
        (recording.camera, *((first, last) if recording.live else (TIMES_NS[0], TIMES_NS[-1])), recording.id),
    ).fetchall()
    changed, echoes = 0, []
    for key, epoch, generation, stored in rows:
        record = SightingRecord.FromString(stored)
        times = record.first_seen.ToNanoseconds(), record.last_seen.ToNanoseconds()
        span = times if recording.live else (record.first_frame, record.last_frame)
        if span[0] <= last and span[1] >= first and (near := _near(database, recording, span)):
            source, tracklet = source_of(database, recording.id, epoch=epoch), stored_tracklet(database, key)
            if _is_covered(near, source, generation, whole := _with_path(database, source, tracklet)):
                echoes.append(_erasure(source, generation, whole, echo=True))
            elif blank(tracklet, _footprints(near)):
                blanked = tracklet.SerializeToString()
                database.execute("UPDATE pictures SET tracklet = ? WHERE sighting = ?", (blanked, key))
                owe(database, "resend", kafka_key(tracklet.id, epoch, generation))
                owe(database, "end", source.id)
                owe(database, "recrop", tracklet.id)
                changed += 1
    return changed + impose(database, echoes, publish=True)


def _near(database: sqlite3.Connection, source: Source, span: tuple[int, int]) -> list[Erasure]:
    query = "SELECT erasure FROM erasures WHERE recording = ? AND last >= ? AND first <= ?"
    return [Erasure.FromString(stored) for (stored,) in database.execute(query, (source.id, *span))]


def _footprints(erasures: Iterable[Erasure]) -> list[Footprint]:
    return [Footprint(each.tracklet, live=each.source.live) for each in erasures if each.tracklet.id]


def _is_covered(near: Sequence[Erasure], source: Source, generation: int, tracklet: Tracklet) -> bool:
    for span in (each for each in near if not each.tracklet.id):
        shift = 0 if source.live else source.start_time_ns - span.source.start_time_ns
        since, until = span_of(span.tracklet, live=True)
        if tracklet.last_seen_ns - shift >= since and tracklet.first_seen_ns - shift <= until:
            return True
    # Two tracks that one run of a tracker kept apart are two people, however close they came.
    run, own = (source.epoch, generation), Footprint(tracklet, live=source.live)
    others = [each for each in near if not each.echo and (each.source.epoch, each.generation) != run]
    return any(each.is_retraced_by(own) for each in _footprints(others))


def _with_path(database: sqlite3.Connection, source: Source, tracklet: Tracklet) -> Tracklet:
    whole, query = Tracklet(), "SELECT stretch FROM paths WHERE (sighting, epoch) = (?, ?)"
    for (stretch,) in database.execute(query, (tracklet.id, source.epoch)):
        whole.MergeFromString(stretch)
    whole.MergeFrom(tracklet)
    return whole
