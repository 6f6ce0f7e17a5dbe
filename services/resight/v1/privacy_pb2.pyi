import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from resight.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class EraseRequest(_message.Message):
    __slots__ = ("sighting_ids", "camera", "since", "until", "reason", "regions")
    SIGHTING_IDS_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    sighting_ids: _containers.RepeatedScalarFieldContainer[str]
    camera: str
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    reason: str
    regions: _containers.RepeatedCompositeFieldContainer[_types_pb2.Polygon]
    def __init__(self, sighting_ids: _Optional[_Iterable[str]] = ..., camera: _Optional[str] = ..., since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., reason: _Optional[str] = ..., regions: _Optional[_Iterable[_Union[_types_pb2.Polygon, _Mapping]]] = ...) -> None: ...

class EraseResponse(_message.Message):
    __slots__ = ("sightings",)
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    sightings: int
    def __init__(self, sightings: _Optional[int] = ...) -> None: ...

class GetMasksRequest(_message.Message):
    __slots__ = ("camera",)
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    camera: str
    def __init__(self, camera: _Optional[str] = ...) -> None: ...

class GetMasksResponse(_message.Message):
    __slots__ = ("polygons",)
    POLYGONS_FIELD_NUMBER: _ClassVar[int]
    polygons: _containers.RepeatedCompositeFieldContainer[_types_pb2.Polygon]
    def __init__(self, polygons: _Optional[_Iterable[_Union[_types_pb2.Polygon, _Mapping]]] = ...) -> None: ...

class SetMasksRequest(_message.Message):
    __slots__ = ("camera", "polygons", "reason")
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    POLYGONS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    camera: str
    polygons: _containers.RepeatedCompositeFieldContainer[_types_pb2.Polygon]
    reason: str
    def __init__(self, camera: _Optional[str] = ..., polygons: _Optional[_Iterable[_Union[_types_pb2.Polygon, _Mapping]]] = ..., reason: _Optional[str] = ...) -> None: ...

class SetMasksResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetRetentionRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetRetentionResponse(_message.Message):
    __slots__ = ("days",)
    DAYS_FIELD_NUMBER: _ClassVar[int]
    days: float
    def __init__(self, days: _Optional[float] = ...) -> None: ...

class SetRetentionRequest(_message.Message):
    __slots__ = ("days", "reason")
    DAYS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    days: float
    reason: str
    def __init__(self, days: _Optional[float] = ..., reason: _Optional[str] = ...) -> None: ...

class SetRetentionResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...
