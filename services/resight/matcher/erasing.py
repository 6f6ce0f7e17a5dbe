"""A gallery's record of who was erased, and its effect on what is stored and on what arrives."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from resight.matcher.attempts import source_of
from resight.matcher.blanking import blank, blank_regions, lies_within
from resight.matcher.duties import kafka_key, owe
from resight.matcher.footprint import Footprint, span_of
from resight.matcher.gallery import stored_tracklet
from resight.times import TIMES_NS
from resight.v1.matcher_pb2 import SightingRecord
from resight.v1.topics_pb2 import Erasure, Source, Tracklet, View
from resight.v1.types_pb2 import Polygon
from resight.wire import FORMAT_VERSION

_MAX_POINTS = 10_000  # of a path, so that an erasure fits one Kafka record


class Stored(NamedTuple):
    key: int
    source: Source
    generation: int
    span: tuple[int, int]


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
    near = erasures_near(database, source, span_of(tracklet, live=source.live))
    own = _recorded(database, _key(source, tracklet))
    if own and tracklet.closed:
        owe(database, "checkpoint")
    if not near and not own:
        return True
    whole = with_path(database, source, tracklet)
    longer = own and erasure_of(source, generation, whole, echo=own.echo, regions=own.regions)
    if erasure := longer or _echo(near, source, generation, whole):
        impose(database, [erasure], publish=True)
        return False
    if _blank(near, source, tracklet):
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


def erasure_of(
    source: Source,
    generation: int,
    tracklet: Tracklet,
    *,
    echo: bool = False,
    regions: Sequence[Polygon] = (),
) -> Erasure:
    kept = ("id", "first_frame", "last_frame", "first_seen_ns", "last_seen_ns", "path")
    views = [View(frame=v.frame, capture_time_ns=v.capture_time_ns, box=v.box) for v in tracklet.views]
    return Erasure(
        format_version=FORMAT_VERSION,
        key=_key(source, tracklet),
        source=Source(**{f: getattr(source, f) for f in ("id", "camera", "start_time_ns", "epoch", "live")}),
        generation=generation,
        tracklet=Tracklet(views=views, **{name: getattr(tracklet, name) for name in kept}),
        echo=echo,
        regions=regions,
    )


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
    else:  # the watchlist may remember what the gallery no longer holds
        owe(database, "forget")
    if erasure.regions and not erasure.tracklet.id:  # so that indexing it again is never skipped as needless
        database.execute(
            "UPDATE recordings SET choices = json_set(choices, '$.masks', ?) "
            "WHERE id = ? AND epoch <= ? AND NOT live",
            (erasure.key, erasure.source.id, erasure.source.epoch),
        )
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
    span = min(first for first, _ in bounds), max(last for _, last in bounds)
    changed, echoes = 0, []
    for key, source, generation, own in stored_during(database, recording, span):
        if near := erasures_near(database, source, own):
            tracklet = stored_tracklet(database, key)
            if echo := _echo(near, source, generation, with_path(database, source, tracklet)):
                echoes.append(echo)
            elif _blank(near, source, tracklet):
                blanked = tracklet.SerializeToString()
                database.execute("UPDATE pictures SET tracklet = ? WHERE sighting = ?", (blanked, key))
                owe(database, "resend", kafka_key(tracklet.id, source.epoch, generation))
                owe(database, "end", source.id)
                owe(database, "recrop", tracklet.id)
                changed += 1
    return changed + impose(database, echoes, publish=True)


def stored_during(
    database: sqlite3.Connection, recording: Source, span: tuple[int, int], *, id: str | None = None
) -> Iterator[Stored]:
    """The recording's sightings that overlap the span; with an `id`, only that one."""
    during = span if recording.live else (TIMES_NS[0], TIMES_NS[-1])
    rows = database.execute(
        f"SELECT key, epoch, generation, record FROM sightings WHERE {'id' if id else 'camera'} = ? "
        "AND last_seen_ns >= ? AND first_seen_ns <= ? AND +recording = ?",
        (id or recording.camera, *during, recording.id),
    ).fetchall()
    for key, epoch, generation, stored in rows:
        record = SightingRecord.FromString(stored)
        times = record.first_seen.ToNanoseconds(), record.last_seen.ToNanoseconds()
        own = times if recording.live else (record.first_frame, record.last_frame)
        if own[0] <= span[1] and own[1] >= span[0]:
            yield Stored(key, source_of(database, recording.id, epoch=epoch), generation, own)


def erasures_near(database: sqlite3.Connection, source: Source, span: tuple[int, int]) -> list[Erasure]:
    query = "SELECT erasure FROM erasures WHERE recording = ? AND last >= ? AND first <= ?"
    return [Erasure.FromString(stored) for (stored,) in database.execute(query, (source.id, *span))]


def _footprints(erasures: Iterable[Erasure]) -> list[Footprint]:
    people = (each for each in erasures if each.tracklet.id and not each.regions)
    return [Footprint(each.tracklet, live=each.source.live) for each in people]


def _masking(near: Sequence[Erasure], source: Source, tracklet: Tracklet) -> list[tuple[Erasure, list[View]]]:
    """The erasures of regions, each with the views that were taken before it."""
    return [
        (each, [view for view in tracklet.views if view.capture_time_ns <= each.tracklet.last_seen_ns])
        for each in near
        if each.regions and not each.tracklet.id and (source.live or source.epoch <= each.source.epoch)
    ]


def _blank(near: Sequence[Erasure], source: Source, tracklet: Tracklet) -> bool:
    changed = blank(tracklet, _footprints(near))
    for erasure, views in _masking(near, source, tracklet):
        changed |= blank_regions(tracklet, views, erasure)
    return changed


def _echo(near: Sequence[Erasure], source: Source, generation: int, whole: Tracklet) -> Erasure | None:
    """The erasure of a sighting that must go because of these."""
    if _is_covered(near, source, generation, whole):
        return erasure_of(source, generation, whole, echo=True)
    for erasure, views in _masking(near, source, whole):
        if lies_within(whole, views, erasure.regions):
            return erasure_of(source, generation, whole, echo=True, regions=erasure.regions)
    return None


def _is_covered(near: Sequence[Erasure], source: Source, generation: int, tracklet: Tracklet) -> bool:
    for span in (each for each in near if not each.tracklet.id and not each.regions):
        shift = 0 if source.live else source.start_time_ns - span.source.start_time_ns
        since, until = span_of(span.tracklet, live=True)
        if tracklet.last_seen_ns - shift >= since and tracklet.first_seen_ns - shift <= until:
            return True
    # Two tracks that one run of a tracker kept apart are two people, however close they came.
    run, own = (source.epoch, generation), Footprint(tracklet, live=source.live)
    others = [each for each in near if not each.echo and (each.source.epoch, each.generation) != run]
    return any(each.is_retraced_by(own) for each in _footprints(others))


def with_path(database: sqlite3.Connection, source: Source, tracklet: Tracklet) -> Tracklet:
    whole, query = Tracklet(), "SELECT stretch FROM paths WHERE (sighting, epoch) = (?, ?)"
    for (stretch,) in database.execute(query, (tracklet.id, source.epoch)):
        whole.MergeFromString(stretch)
    whole.MergeFrom(tracklet)
    return whole
