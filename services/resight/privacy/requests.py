"""A request to erase, which is checked in full before anything goes."""

from collections.abc import Callable, Iterable, Sequence

from resight.errors import InputError
from resight.privacy.polygons import check_polygons
from resight.v1.matcher_pb2 import Filter
from resight.v1.privacy_pb2 import EraseRequest, EraseResponse
from resight.v1.shard_pb2 import EraseHereRequest, EraseHereResponse
from resight.vocabulary import MAX_ERASED

AskAll = Callable[[EraseHereRequest], Sequence[EraseHereResponse]]  # of the gallery, or of every shard


def filter_to_erase(request: EraseRequest) -> Filter:
    return Filter(
        cameras=[request.camera] if request.camera else [],
        since=request.since if request.HasField("since") else None,
        until=request.until if request.HasField("until") else None,
    )


def erase_everywhere(request: EraseRequest, ask: AskAll, live: Iterable[str]) -> EraseResponse:
    from resight.matcher.gallery import check_filter

    filter, ids = filter_to_erase(request), request.sighting_ids
    if bool(ids) == bool(filter.ListFields()):
        raise InputError("To erase, name either sightings, or a camera, a span of time or both.")
    if request.regions and filter != Filter(cameras=[request.camera]):
        raise InputError("To erase regions, name their camera and nothing else.")
    check_polygons(request.regions)
    if len(ids) > MAX_ERASED:
        raise InputError(f"Erase at most {MAX_ERASED:,} sightings at a time, not {len(ids):,}.")
    surveys = ask(EraseHereRequest(erase=request, survey=True))
    if unknown := sorted(set(ids).difference(*(each.known_ids for each in surveys))):
        raise InputError(f"There is no sighting {unknown[0][:80]!r}, so nothing was erased.")
    check_filter(filter, set(live).union(*(each.cameras for each in surveys)), empty="The gallery is empty")
    return EraseResponse(sightings=sum(each.sightings for each in ask(EraseHereRequest(erase=request))))
