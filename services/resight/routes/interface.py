"""The Python interface's routes and travel times."""

from collections.abc import Iterable, Sequence
from datetime import UTC
from typing import Any

from resight.arguments import Moment, PictureLike, Sightings, filter_of, query_of
from resight.backend import Backend
from resight.names import check_name, check_reason
from resight.results import Match, Route, Stop, TravelTime
from resight.v1 import route_pb2
from resight.vocabulary import Kind


class RouteCalls:
    _backend: Backend

    def route(
        self,
        *pictures: PictureLike,
        sightings: Sightings = (),
        rejected: Sightings = (),
        box: Sequence[float] | None = None,
        crop: bool = False,
        kind: Kind | None = None,
        cameras: str | Iterable[str] = (),
        since: Moment | None = None,
        until: Moment | None = None,
        guess: bool = False,
        reason: str = "",
    ) -> Route:
        """The likeliest journey of whoever `search` would look for. The `sightings` are always on it.

        With no likely match it has no stop, unless `guess` lets it start from the best match anyway.
        """
        query = query_of(pictures, sightings, rejected, box, crop, filter_of(kind, cameras, since, until))
        request = route_pb2.FindRouteRequest(query=query, guess=guess, reason=check_reason(reason))
        found = self._backend.find_route(request)
        return Route(
            stops=[Stop.of(stop.match, confirmed=stop.confirmed) for stop in found.stops],
            conflicts=[*map(Match.of, found.conflicts)],
            query_jpegs=[*found.query_jpegs],
            incomplete=[*found.incomplete],
            searched=found.searched,
            made_by=found.made_by,
            made=found.made.ToDatetime(UTC),
            reason=reason,
        )

    def travel_times(self) -> list[TravelTime]:
        listed = self._backend.list_travel_times(route_pb2.ListTravelTimesRequest())
        return [*map(TravelTime.unpack, listed.times)]

    def set_travel_time(self, camera: str, other: str, *, min_seconds: float, max_seconds: float) -> None:
        """Nobody takes less than the first, and most take no more than the second. 0 lets views overlap."""
        time = route_pb2.TravelTime(**_pair(camera, other), min_seconds=min_seconds, max_seconds=max_seconds)
        self._backend.set_travel_time(route_pb2.SetTravelTimeRequest(time=time))

    def remove_travel_time(self, camera: str, other: str) -> None:
        self._backend.remove_travel_time(route_pb2.RemoveTravelTimeRequest(**_pair(camera, other)))

    def learn_travel_times(
        self,
        *,
        kind: Kind | None = None,
        cameras: str | Iterable[str] = (),
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[TravelTime]:
        """From the gallery's own likely matches. Returns those that it learned; stated ones stay."""
        request = route_pb2.LearnTravelTimesRequest(filter=filter_of(kind, cameras, since, until))
        return [*map(TravelTime.unpack, self._backend.learn_travel_times(request).times)]


def _pair(camera: str, other: str) -> dict[str, Any]:
    for name in camera, other:
        check_name(name, of="camera")
    return {"camera": camera, "other_camera": other}
