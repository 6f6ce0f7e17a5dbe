"""Makes a watchlist's entry of a query."""

import secrets
from datetime import UTC, datetime, timedelta

from resight.embedded.reach import Reach, jpegs_of
from resight.embedded.searching import mean
from resight.errors import InputError
from resight.names import check_name
from resight.uploads import live_source
from resight.v1.matcher_pb2 import Filter, GetSightingResponse
from resight.v1.topics_pb2 import Erasure, Source, Tracklet, View
from resight.v1.watch_pb2 import AddWatchRequest
from resight.vocabulary import DEFAULT_WATCH_DAYS, MAX_WATCH_DAYS
from resight.watching.stored import Crops, Embeddings, Entry
from resight.wire import FORMAT_VERSION


def enrol(request: AddWatchRequest, reach: Reach) -> tuple[Entry, Crops, Embeddings]:
    query, expires = request.query, _expiry(request)
    check_name(request.label, of="watchlist's entry")
    if not request.reason.strip():
        raise InputError("A watchlist's entry needs a reason.")
    if query.filter.HasField("since") or query.filter.HasField("until") or query.rejected_ids:
        raise InputError("A watchlist's entry takes neither a span of time nor rejected sightings.")
    if query.filter.cameras:  # a mistyped one would never raise an alert
        reach.check(Filter(cameras=query.filter.cameras))
    search = reach.search(query)
    examples = search.examples(reach.models, reach.detect)
    views = [[jpeg] for jpeg in jpegs_of(search.crops)]
    ids = sorted(set(query.sighting_ids))
    sightings = reach.sightings(ids)
    views += [[*each.crop_jpegs] for each in sightings]
    entry = Entry(
        id=secrets.token_hex(6),
        label=request.label,
        reason=request.reason,
        kinds=sorted(examples),
        cameras=sorted(set(query.filter.cameras)),
        sighting_ids=ids,
        made_by=request.made_by,
        created=datetime.now(UTC),
        expires=expires,
        averaged=search.averaged,
        origins=[_origin(each).SerializeToString() for each in sightings],
    )
    by_space = {
        reach.bundles[kind].manifest.fingerprint: mean(vectors).astype("<f4").tobytes()
        for kind, vectors in examples.items()
    }
    return entry, Crops(examples=views), Embeddings(by_space=by_space)


def _origin(shown: GetSightingResponse) -> Erasure:
    seen = shown.sighting
    first, last = seen.first_seen.ToNanoseconds(), seen.last_seen.ToNanoseconds()
    gone_by = (last - first) * (seen.frame - seen.first_frame) // max(seen.last_frame - seen.first_frame, 1)
    live = seen.recording_id == live_source(seen.camera, epoch=0, start_time_ns=0).id
    return Erasure(
        format_version=FORMAT_VERSION,
        source=Source(id=seen.recording_id, camera=seen.camera, epoch=shown.epoch, live=live),
        tracklet=Tracklet(
            id=seen.sighting_id,
            first_frame=seen.first_frame,
            last_frame=seen.last_frame,
            first_seen_ns=first,
            last_seen_ns=last,
            views=[View(frame=seen.frame, capture_time_ns=first + gone_by, box=seen.box)],
            frame_width=shown.frame_width,
            frame_height=shown.frame_height,
        ),
    )


def _expiry(request: AddWatchRequest) -> datetime:
    now = datetime.now(UTC)
    if not request.HasField("expires"):
        return now + timedelta(DEFAULT_WATCH_DAYS)
    left = request.expires.seconds + request.expires.nanos / 1e9 - now.timestamp()
    if not 0 < left <= timedelta(MAX_WATCH_DAYS).total_seconds():
        raise InputError(f"An entry must expire in the future, and within {MAX_WATCH_DAYS} days.")
    return now + timedelta(seconds=left)
