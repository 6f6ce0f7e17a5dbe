"""Puts a route's questions to a gallery."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from resight.embedded.reach import Reach, jpegs_of
from resight.embedded.searching import Search
from resight.errors import InputError
from resight.routes.learning import SAMPLE
from resight.routes.planning import REACH_SECONDS, Candidate, Spans, plan_route
from resight.v1.matcher_pb2 import Filter, ListSightingsResponse, Match, SearchRequest, SightingRecord
from resight.v1.route_pb2 import FindRouteRequest, FindRouteResponse
from resight.vocabulary import MAX_ANCHORS
from resight.wire import SECOND, unpack_kind

_WINDOWS = 16  # stretches of time that get a search of their own, about the best anchors


def find_route(request: FindRouteRequest, spans: Spans, reach: Reach) -> FindRouteResponse:
    query = SearchRequest()
    query.CopyFrom(request.query)
    query.top, query.all, query.with_thumbnails = MAX_ANCHORS, True, True
    reach.check(query.filter)
    search = reach.search(query)
    found = search.answer(reach.models, reach.detect)
    response = FindRouteResponse(
        query_jpegs=jpegs_of(search.crops),
        incomplete=found.incomplete,
        searched=found.searched,
        made_by=request.made_by,
        made=datetime.now(UTC),
    )
    confirmed = []
    for each in reach.sightings(query.sighting_ids):
        each.sighting.thumbnail_jpeg = each.crop_jpegs[0]
        confirmed.append(Match(sighting=each.sighting, score=1, cosine=1, likely=True))
    anchors = confirmed + [match for match in found.matches if match.likely]
    if not (anchors := anchors or found.matches[: request.guess]):
        return response

    kind = anchors[0].sighting.kind  # a crop is searched for as either
    manifest = reach.bundles[unpack_kind(kind)].manifest
    near_threshold = manifest.threshold_among(0, unpack_kind(kind))
    matches = {match.sighting.sighting_id: match for match in (*confirmed, *found.matches)}
    if len(found.matches) == MAX_ANCHORS and (worst := found.matches[-1]).score > near_threshold:
        if worst.likely:
            response.incomplete.append(f"likely matches after the best {MAX_ANCHORS}")
        reach_seconds = max([REACH_SECONDS, *(usual for _, usual in spans.values())])
        for match in _nearby(search, query.filter, anchors, reach_seconds):
            match.threshold = manifest.threshold_among(found.searched, unpack_kind(kind))
            match.likely = match.score >= match.threshold
            matches.setdefault(match.sighting.sighting_id, match)

    own = [match for match in matches.values() if match.sighting.kind == kind]
    candidates = [
        _candidate(match.sighting, match.score)._replace(
            anchor=match.likely or match == anchors[0],
            confirmed=match.sighting.sighting_id in query.sighting_ids,
        )
        for match in own
    ]
    stops = plan_route(candidates, spans, near_threshold=near_threshold)
    for n in stops:
        response.stops.add(match=own[n], confirmed=candidates[n].confirmed)
    response.conflicts.extend(match for n, match in enumerate(own) if match.likely and n not in stops)
    return response


def sample_searches(
    listed: Iterable[ListSightingsResponse], cameras: Sequence[str], reach: Reach
) -> Iterator[tuple[Candidate, list[Candidate]]]:
    """Some of the sightings, each with its likely matches nearby in time. Ids are hashes, so any will do."""
    for record in heapq.nsmallest(SAMPLE, (each.sighting for each in listed), lambda each: each.sighting_id):
        own = _candidate(record, 1)
        window = _within(
            Filter(cameras=cameras), own.first_seconds - REACH_SECONDS, own.last_seconds + REACH_SECONDS
        )
        with suppress(InputError):  # it has gone since it was listed
            found = reach.answer(SearchRequest(sighting_ids=[record.sighting_id], filter=window, top=50))
            yield own, [_candidate(match.sighting, match.score) for match in found.matches]


def _nearby(search: Search, filter: Filter, anchors: list[Match], seconds: float) -> Iterator[Match]:
    """In a large gallery, a stop that only its time speaks for may rank far down the whole."""
    covered: list[tuple[float, float]] = []
    for anchor in anchors:
        _, first, last, *_ = _candidate(anchor.sighting, anchor.score)
        if len(covered) < _WINDOWS and not any(start <= first and last <= end for start, end in covered):
            covered.append((first - seconds, last + seconds))
            window = _within(filter, first - 2 * seconds, last + 2 * seconds)
            if window.since.ToNanoseconds() <= window.until.ToNanoseconds():
                yield from search.again(window).matches


def _within(filter: Filter, first_seconds: float, last_seconds: float) -> Filter:
    since, until = round(first_seconds * SECOND), round(last_seconds * SECOND)
    window = Filter(kind=filter.kind, cameras=filter.cameras)
    window.since.FromNanoseconds(
        max(since, filter.since.ToNanoseconds()) if filter.HasField("since") else since
    )
    window.until.FromNanoseconds(
        min(until, filter.until.ToNanoseconds()) if filter.HasField("until") else until
    )
    return window


def _candidate(record: SightingRecord, score: float) -> Candidate:
    first, last = (moment.ToNanoseconds() / SECOND for moment in (record.first_seen, record.last_seen))
    return Candidate(record.camera, first, last, score, anchor=True)
