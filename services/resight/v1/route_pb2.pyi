import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from resight.v1 import matcher_pb2 as _matcher_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FindRouteRequest(_message.Message):
    __slots__ = ("query", "guess", "reason", "made_by")
    QUERY_FIELD_NUMBER: _ClassVar[int]
    GUESS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MADE_BY_FIELD_NUMBER: _ClassVar[int]
    query: _matcher_pb2.SearchRequest
    guess: bool
    reason: str
    made_by: str
    def __init__(self, query: _Optional[_Union[_matcher_pb2.SearchRequest, _Mapping]] = ..., guess: _Optional[bool] = ..., reason: _Optional[str] = ..., made_by: _Optional[str] = ...) -> None: ...

class FindRouteResponse(_message.Message):
    __slots__ = ("stops", "conflicts", "query_jpegs", "incomplete", "searched", "made_by", "made")
    STOPS_FIELD_NUMBER: _ClassVar[int]
    CONFLICTS_FIELD_NUMBER: _ClassVar[int]
    QUERY_JPEGS_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_FIELD_NUMBER: _ClassVar[int]
    MADE_BY_FIELD_NUMBER: _ClassVar[int]
    MADE_FIELD_NUMBER: _ClassVar[int]
    stops: _containers.RepeatedCompositeFieldContainer[Stop]
    conflicts: _containers.RepeatedCompositeFieldContainer[_matcher_pb2.Match]
    query_jpegs: _containers.RepeatedScalarFieldContainer[bytes]
    incomplete: _containers.RepeatedScalarFieldContainer[str]
    searched: int
    made_by: str
    made: _timestamp_pb2.Timestamp
    def __init__(self, stops: _Optional[_Iterable[_Union[Stop, _Mapping]]] = ..., conflicts: _Optional[_Iterable[_Union[_matcher_pb2.Match, _Mapping]]] = ..., query_jpegs: _Optional[_Iterable[bytes]] = ..., incomplete: _Optional[_Iterable[str]] = ..., searched: _Optional[int] = ..., made_by: _Optional[str] = ..., made: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class Stop(_message.Message):
    __slots__ = ("match", "confirmed")
    MATCH_FIELD_NUMBER: _ClassVar[int]
    CONFIRMED_FIELD_NUMBER: _ClassVar[int]
    match: _matcher_pb2.Match
    confirmed: bool
    def __init__(self, match: _Optional[_Union[_matcher_pb2.Match, _Mapping]] = ..., confirmed: _Optional[bool] = ...) -> None: ...

class TravelTime(_message.Message):
    __slots__ = ("camera", "other_camera", "min_seconds", "max_seconds", "journeys")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    OTHER_CAMERA_FIELD_NUMBER: _ClassVar[int]
    MIN_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_SECONDS_FIELD_NUMBER: _ClassVar[int]
    JOURNEYS_FIELD_NUMBER: _ClassVar[int]
    camera: str
    other_camera: str
    min_seconds: float
    max_seconds: float
    journeys: int
    def __init__(self, camera: _Optional[str] = ..., other_camera: _Optional[str] = ..., min_seconds: _Optional[float] = ..., max_seconds: _Optional[float] = ..., journeys: _Optional[int] = ...) -> None: ...

class ListTravelTimesRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListTravelTimesResponse(_message.Message):
    __slots__ = ("times",)
    TIMES_FIELD_NUMBER: _ClassVar[int]
    times: _containers.RepeatedCompositeFieldContainer[TravelTime]
    def __init__(self, times: _Optional[_Iterable[_Union[TravelTime, _Mapping]]] = ...) -> None: ...

class SetTravelTimeRequest(_message.Message):
    __slots__ = ("time",)
    TIME_FIELD_NUMBER: _ClassVar[int]
    time: TravelTime
    def __init__(self, time: _Optional[_Union[TravelTime, _Mapping]] = ...) -> None: ...

class SetTravelTimeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class RemoveTravelTimeRequest(_message.Message):
    __slots__ = ("camera", "other_camera")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    OTHER_CAMERA_FIELD_NUMBER: _ClassVar[int]
    camera: str
    other_camera: str
    def __init__(self, camera: _Optional[str] = ..., other_camera: _Optional[str] = ...) -> None: ...

class RemoveTravelTimeResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class LearnTravelTimesRequest(_message.Message):
    __slots__ = ("filter",)
    FILTER_FIELD_NUMBER: _ClassVar[int]
    filter: _matcher_pb2.Filter
    def __init__(self, filter: _Optional[_Union[_matcher_pb2.Filter, _Mapping]] = ...) -> None: ...

class LearnTravelTimesResponse(_message.Message):
    __slots__ = ("times",)
    TIMES_FIELD_NUMBER: _ClassVar[int]
    times: _containers.RepeatedCompositeFieldContainer[TravelTime]
    def __init__(self, times: _Optional[_Iterable[_Union[TravelTime, _Mapping]]] = ...) -> None: ...
