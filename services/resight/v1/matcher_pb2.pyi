import datetime

from google.protobuf import timestamp_pb2 as _timestamp_pb2
from resight.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Filter(_message.Message):
    __slots__ = ("kind", "cameras", "since", "until")
    KIND_FIELD_NUMBER: _ClassVar[int]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    kind: _types_pb2.Kind
    cameras: _containers.RepeatedScalarFieldContainer[str]
    since: _timestamp_pb2.Timestamp
    until: _timestamp_pb2.Timestamp
    def __init__(self, kind: _Optional[_Union[_types_pb2.Kind, str]] = ..., cameras: _Optional[_Iterable[str]] = ..., since: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., until: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class SearchRequest(_message.Message):
    __slots__ = ("picture", "box", "crop", "filter", "top", "all", "with_thumbnails", "more_pictures", "sighting_ids", "rerank", "reason", "rejected_ids")
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CROP_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    ALL_FIELD_NUMBER: _ClassVar[int]
    WITH_THUMBNAILS_FIELD_NUMBER: _ClassVar[int]
    MORE_PICTURES_FIELD_NUMBER: _ClassVar[int]
    SIGHTING_IDS_FIELD_NUMBER: _ClassVar[int]
    RERANK_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    REJECTED_IDS_FIELD_NUMBER: _ClassVar[int]
    picture: bytes
    box: _types_pb2.Box
    crop: bool
    filter: Filter
    top: int
    all: bool
    with_thumbnails: bool
    more_pictures: _containers.RepeatedScalarFieldContainer[bytes]
    sighting_ids: _containers.RepeatedScalarFieldContainer[str]
    rerank: bool
    reason: str
    rejected_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, picture: _Optional[bytes] = ..., box: _Optional[_Union[_types_pb2.Box, _Mapping]] = ..., crop: _Optional[bool] = ..., filter: _Optional[_Union[Filter, _Mapping]] = ..., top: _Optional[int] = ..., all: _Optional[bool] = ..., with_thumbnails: _Optional[bool] = ..., more_pictures: _Optional[_Iterable[bytes]] = ..., sighting_ids: _Optional[_Iterable[str]] = ..., rerank: _Optional[bool] = ..., reason: _Optional[str] = ..., rejected_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class SearchResponse(_message.Message):
    __slots__ = ("matches", "subject", "incomplete", "searched")
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_FIELD_NUMBER: _ClassVar[int]
    matches: _containers.RepeatedCompositeFieldContainer[Match]
    subject: _types_pb2.Subject
    incomplete: _containers.RepeatedScalarFieldContainer[str]
    searched: int
    def __init__(self, matches: _Optional[_Iterable[_Union[Match, _Mapping]]] = ..., subject: _Optional[_Union[_types_pb2.Subject, _Mapping]] = ..., incomplete: _Optional[_Iterable[str]] = ..., searched: _Optional[int] = ...) -> None: ...

class Match(_message.Message):
    __slots__ = ("sighting", "score", "likely", "threshold", "cosine")
    SIGHTING_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    LIKELY_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    COSINE_FIELD_NUMBER: _ClassVar[int]
    sighting: SightingRecord
    score: float
    likely: bool
    threshold: float
    cosine: float
    def __init__(self, sighting: _Optional[_Union[SightingRecord, _Mapping]] = ..., score: _Optional[float] = ..., likely: _Optional[bool] = ..., threshold: _Optional[float] = ..., cosine: _Optional[float] = ...) -> None: ...

class SightingRecord(_message.Message):
    __slots__ = ("sighting_id", "camera", "kind", "first_seen", "last_seen", "frame", "box", "offset_seconds", "first_frame", "last_frame", "recording", "recording_id", "thumbnail_jpeg", "path", "indexed")
    SIGHTING_ID_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEEN_FIELD_NUMBER: _ClassVar[int]
    LAST_SEEN_FIELD_NUMBER: _ClassVar[int]
    FRAME_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    OFFSET_SECONDS_FIELD_NUMBER: _ClassVar[int]
    FIRST_FRAME_FIELD_NUMBER: _ClassVar[int]
    LAST_FRAME_FIELD_NUMBER: _ClassVar[int]
    RECORDING_FIELD_NUMBER: _ClassVar[int]
    RECORDING_ID_FIELD_NUMBER: _ClassVar[int]
    THUMBNAIL_JPEG_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    INDEXED_FIELD_NUMBER: _ClassVar[int]
    sighting_id: str
    camera: str
    kind: _types_pb2.Kind
    first_seen: _timestamp_pb2.Timestamp
    last_seen: _timestamp_pb2.Timestamp
    frame: int
    box: _types_pb2.Box
    offset_seconds: float
    first_frame: int
    last_frame: int
    recording: str
    recording_id: str
    thumbnail_jpeg: bytes
    path: _containers.RepeatedCompositeFieldContainer[_types_pb2.PathPoint]
    indexed: _timestamp_pb2.Timestamp
    def __init__(self, sighting_id: _Optional[str] = ..., camera: _Optional[str] = ..., kind: _Optional[_Union[_types_pb2.Kind, str]] = ..., first_seen: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., last_seen: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., frame: _Optional[int] = ..., box: _Optional[_Union[_types_pb2.Box, _Mapping]] = ..., offset_seconds: _Optional[float] = ..., first_frame: _Optional[int] = ..., last_frame: _Optional[int] = ..., recording: _Optional[str] = ..., recording_id: _Optional[str] = ..., thumbnail_jpeg: _Optional[bytes] = ..., path: _Optional[_Iterable[_Union[_types_pb2.PathPoint, _Mapping]]] = ..., indexed: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ...) -> None: ...

class GetSightingRequest(_message.Message):
    __slots__ = ("sighting_id", "reason")
    SIGHTING_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    sighting_id: str
    reason: str
    def __init__(self, sighting_id: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class GetSightingResponse(_message.Message):
    __slots__ = ("sighting", "crop_jpegs", "frame_jpeg", "frame_width", "frame_height", "epoch")
    SIGHTING_FIELD_NUMBER: _ClassVar[int]
    CROP_JPEGS_FIELD_NUMBER: _ClassVar[int]
    FRAME_JPEG_FIELD_NUMBER: _ClassVar[int]
    FRAME_WIDTH_FIELD_NUMBER: _ClassVar[int]
    FRAME_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    sighting: SightingRecord
    crop_jpegs: _containers.RepeatedScalarFieldContainer[bytes]
    frame_jpeg: bytes
    frame_width: int
    frame_height: int
    epoch: int
    def __init__(self, sighting: _Optional[_Union[SightingRecord, _Mapping]] = ..., crop_jpegs: _Optional[_Iterable[bytes]] = ..., frame_jpeg: _Optional[bytes] = ..., frame_width: _Optional[int] = ..., frame_height: _Optional[int] = ..., epoch: _Optional[int] = ...) -> None: ...

class ListSightingsRequest(_message.Message):
    __slots__ = ("filter", "with_paths", "reason")
    FILTER_FIELD_NUMBER: _ClassVar[int]
    WITH_PATHS_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    filter: Filter
    with_paths: bool
    reason: str
    def __init__(self, filter: _Optional[_Union[Filter, _Mapping]] = ..., with_paths: _Optional[bool] = ..., reason: _Optional[str] = ...) -> None: ...

class ListSightingsResponse(_message.Message):
    __slots__ = ("sighting",)
    SIGHTING_FIELD_NUMBER: _ClassVar[int]
    sighting: SightingRecord
    def __init__(self, sighting: _Optional[_Union[SightingRecord, _Mapping]] = ...) -> None: ...

class ReembedRequest(_message.Message):
    __slots__ = ("embedder",)
    EMBEDDER_FIELD_NUMBER: _ClassVar[int]
    embedder: str
    def __init__(self, embedder: _Optional[str] = ...) -> None: ...

class ReembedResponse(_message.Message):
    __slots__ = ("embedder", "kinds", "done", "total", "incomplete")
    EMBEDDER_FIELD_NUMBER: _ClassVar[int]
    KINDS_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    INCOMPLETE_FIELD_NUMBER: _ClassVar[int]
    embedder: str
    kinds: _containers.RepeatedScalarFieldContainer[_types_pb2.Kind]
    done: int
    total: int
    incomplete: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, embedder: _Optional[str] = ..., kinds: _Optional[_Iterable[_Union[_types_pb2.Kind, str]]] = ..., done: _Optional[int] = ..., total: _Optional[int] = ..., incomplete: _Optional[_Iterable[str]] = ...) -> None: ...

class ListRecordingsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class ListRecordingsResponse(_message.Message):
    __slots__ = ("recordings",)
    RECORDINGS_FIELD_NUMBER: _ClassVar[int]
    recordings: _containers.RepeatedCompositeFieldContainer[Recording]
    def __init__(self, recordings: _Optional[_Iterable[_Union[Recording, _Mapping]]] = ...) -> None: ...

class Recording(_message.Message):
    __slots__ = ("id", "camera", "name", "start", "frames", "sightings", "complete", "live")
    ID_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    COMPLETE_FIELD_NUMBER: _ClassVar[int]
    LIVE_FIELD_NUMBER: _ClassVar[int]
    id: str
    camera: str
    name: str
    start: _timestamp_pb2.Timestamp
    frames: int
    sightings: int
    complete: bool
    live: bool
    def __init__(self, id: _Optional[str] = ..., camera: _Optional[str] = ..., name: _Optional[str] = ..., start: _Optional[_Union[datetime.datetime, _timestamp_pb2.Timestamp, _Mapping]] = ..., frames: _Optional[int] = ..., sightings: _Optional[int] = ..., complete: _Optional[bool] = ..., live: _Optional[bool] = ...) -> None: ...
