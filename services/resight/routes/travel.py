"""A site's travel times: those that an admin stated, and those that were learned."""

import json
from collections.abc import Iterable

from resight.errors import InputError
from resight.names import check_name
from resight.registry.state_file import State
from resight.routes.planning import Spans
from resight.v1 import route_pb2
from resight.v1.route_pb2 import TravelTime
from resight.vocabulary import MAX_TRAVEL_SECONDS

_SECTION = "travel-times:1"  # the number is the values' format: resight.v1.TravelTime


class TravelTimes:
    def __init__(self, store: State) -> None:
        self._store = store

    def list_travel_times(
        self, request: route_pb2.ListTravelTimesRequest
    ) -> route_pb2.ListTravelTimesResponse:
        return route_pb2.ListTravelTimesResponse(times=self.all())

    def set_travel_time(self, request: route_pb2.SetTravelTimeRequest) -> route_pb2.SetTravelTimeResponse:
        given = request.time
        camera, other = sorted((given.camera, given.other_camera))
        for name in camera, other:
            check_name(name, of="camera")
        if camera == other:
            raise InputError("A travel time lies between two different cameras.")
        if not 0 <= given.min_seconds <= given.max_seconds <= MAX_TRAVEL_SECONDS:
            raise InputError(
                f"A travel time's min and max lie in that order from 0 to {MAX_TRAVEL_SECONDS:,} seconds, "
                f"unlike {given.min_seconds:g} and {given.max_seconds:g}."
            )
        time = TravelTime(
            camera=camera, other_camera=other, min_seconds=given.min_seconds, max_seconds=given.max_seconds
        )
        key = _key(camera, other)
        while not self._store.swap(_SECTION, key, self._store.get(_SECTION, key), time.SerializeToString()):
            pass
        return route_pb2.SetTravelTimeResponse()

    def remove_travel_time(
        self, request: route_pb2.RemoveTravelTimeRequest
    ) -> route_pb2.RemoveTravelTimeResponse:
        key = _key(request.camera, request.other_camera)
        while stored := self._store.get(_SECTION, key):
            if self._store.swap(_SECTION, key, stored, None):
                return route_pb2.RemoveTravelTimeResponse()
        raise InputError("Those two cameras have no travel time; see `resight travel list`.")

    def keep_learned(self, times: Iterable[TravelTime]) -> route_pb2.LearnTravelTimesResponse:
        """A stated time stays."""
        response = route_pb2.LearnTravelTimesResponse()
        for time in times:
            stored = self._store.get(_SECTION, key := _key(time.camera, time.other_camera))
            stated = stored and not TravelTime.FromString(stored).journeys
            if not stated and self._store.swap(_SECTION, key, stored, time.SerializeToString()):
                response.times.append(time)
        return response

    def all(self) -> list[TravelTime]:
        times = map(TravelTime.FromString, self._store.items(_SECTION).values())
        return sorted(times, key=lambda time: (time.camera, time.other_camera))


def spans_of(times: Iterable[TravelTime]) -> Spans:
    return {frozenset((t.camera, t.other_camera)): (t.min_seconds, t.max_seconds) for t in times}


def _key(*cameras: str) -> str:
    return json.dumps(sorted(cameras))
