"""The requests that build on search, answered alike by one process and by a cluster."""

from collections.abc import Callable, Iterator
from typing import Protocol

from resight.embedded.reach import Reach
from resight.routes.finding import find_route, sample_searches
from resight.routes.learning import learn_travel_times
from resight.routes.travel import TravelTimes, spans_of
from resight.v1 import matcher_pb2, route_pb2, watch_pb2
from resight.watching.enrolling import enrol
from resight.watching.watchlist import Watchlist


class Ask(Protocol):
    def __call__[T](self, question: Callable[[Reach], T], /) -> tuple[T, list[str]]:
        """Its answer, and the shards that were missing from it. It may be asked more than once."""


class Questions:
    def __init__(
        self,
        ask: Ask,
        sightings: Callable[[matcher_pb2.ListSightingsRequest], Iterator[matcher_pb2.ListSightingsResponse]],
        travel: TravelTimes,
        watchlist: Watchlist,
    ) -> None:
        self._ask, self._sightings, self._travel, self._watchlist = ask, sightings, travel, watchlist

    def get_sighting(self, request: matcher_pb2.GetSightingRequest) -> matcher_pb2.GetSightingResponse:
        return self._ask(lambda reach: reach.sightings([request.sighting_id])[0])[0]

    def find_route(self, request: route_pb2.FindRouteRequest) -> route_pb2.FindRouteResponse:
        spans = spans_of(self._travel.all())
        response, missing = self._ask(lambda reach: find_route(request, spans, reach))
        response.incomplete[:] = [*missing, *response.incomplete]
        return response

    def learn_travel_times(
        self, request: route_pb2.LearnTravelTimesRequest
    ) -> route_pb2.LearnTravelTimesResponse:
        def learn(reach: Reach) -> list[route_pb2.TravelTime]:
            listed = self._sightings(matcher_pb2.ListSightingsRequest(filter=request.filter))
            return learn_travel_times(sample_searches(listed, request.filter.cameras, reach))

        return self._travel.keep_learned(self._ask(learn)[0])

    def add_watch(self, request: watch_pb2.AddWatchRequest) -> watch_pb2.AddWatchResponse:
        entry, crops, embeddings = self._ask(lambda reach: enrol(request, reach))[0]
        self._watchlist.add(entry, crops, embeddings)
        return watch_pb2.AddWatchResponse(watch=entry.pack())
