"""What became of a sighting that a watchlist's entry was made from: its origin.

Its id says little once its recording has been indexed again, so it is known by where its best view lies.
"""

import sqlite3
from collections.abc import Sequence

from resight.matcher.erasing import erasure_of, erasures_near, stored_during, with_path
from resight.matcher.footprint import Footprint, span_of
from resight.matcher.gallery import stored_tracklet
from resight.v1.topics_pb2 import Erasure, Tracklet
from resight.v1.types_pb2 import Polygon


def is_gone_for_good(database: sqlite3.Connection, origin: Erasure) -> bool:
    """Whether an erasure covers it. A mask's does not reach later attempts at a recording."""
    span = span_of(origin.tracklet, live=origin.source.live)
    return any(
        _shows(each.tracklet, origin) if each.tracklet.id else each.source.live and not each.regions
        for each in erasures_near(database, origin.source, span)
        if not each.regions or each.source.live or each.source.epoch >= origin.source.epoch
    ) and not has_successor(database, origin, same_id=True)


def has_successor(database: sqlite3.Connection, origin: Erasure, *, same_id: bool = False) -> bool:
    """Whether a stored sighting shows the same person at the same moment."""
    span = span_of(_moment(origin), live=origin.source.live)
    return any(
        _shows(with_path(database, each.source, stored_tracklet(database, each.key)), origin)
        for each in stored_during(database, origin.source, span, id=origin.tracklet.id if same_id else None)
    )


def as_erasure(origin: Erasure, regions: Sequence[Polygon]) -> Erasure:
    return erasure_of(origin.source, 0, _moment(origin), regions=regions)


def _shows(whole: Tracklet, origin: Erasure) -> bool:
    live = origin.source.live
    if live and whole.id == origin.tracklet.id:  # live video is indexed only once
        return True
    return Footprint(whole, live=live).is_retraced_by(Footprint(_moment(origin), live=live))


def _moment(origin: Erasure) -> Tracklet:
    """Its best view alone, since where else it went is not known."""
    (view,) = origin.tracklet.views
    return Tracklet(
        id=origin.tracklet.id,
        first_frame=view.frame,
        last_frame=view.frame,
        first_seen_ns=view.capture_time_ns,
        last_seen_ns=view.capture_time_ns,
        views=[view],
    )
