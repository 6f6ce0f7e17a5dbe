from resight.v1 import ingest_pb2 as _ingest_pb2
from resight.v1 import matcher_pb2 as _matcher_pb2
from resight.v1 import privacy_pb2 as _privacy_pb2
from resight.v1 import topics_pb2 as _topics_pb2
from resight.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ScanRequest(_message.Message):
    __slots__ = ("partitions", "probes", "filter", "top", "with_thumbnails", "wanted_ids", "shown_ids")
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    PROBES_FIELD_NUMBER: _ClassVar[int]
    FILTER_FIELD_NUMBER: _ClassVar[int]
    TOP_FIELD_NUMBER: _ClassVar[int]
    WITH_THUMBNAILS_FIELD_NUMBER: _ClassVar[int]
    WANTED_IDS_FIELD_NUMBER: _ClassVar[int]
    SHOWN_IDS_FIELD_NUMBER: _ClassVar[int]
    partitions: _containers.RepeatedScalarFieldContainer[int]
    probes: _containers.RepeatedCompositeFieldContainer[ScanProbe]
    filter: _matcher_pb2.Filter
    top: int
    with_thumbnails: bool
    wanted_ids: _containers.RepeatedScalarFieldContainer[str]
    shown_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, partitions: _Optional[_Iterable[int]] = ..., probes: _Optional[_Iterable[_Union[ScanProbe, _Mapping]]] = ..., filter: _Optional[_Union[_matcher_pb2.Filter, _Mapping]] = ..., top: _Optional[int] = ..., with_thumbnails: _Optional[bool] = ..., wanted_ids: _Optional[_Iterable[str]] = ..., shown_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ScanProbe(_message.Message):
    __slots__ = ("kind", "embedding", "strangers")
    KIND_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    STRANGERS_FIELD_NUMBER: _ClassVar[int]
    kind: _types_pb2.Kind
    embedding: _types_pb2.Embedding
    strangers: ScanStrangers
    def __init__(self, kind: _Optional[_Union[_types_pb2.Kind, str]] = ..., embedding: _Optional[_Union[_types_pb2.Embedding, _Mapping]] = ..., strangers: _Optional[_Union[ScanStrangers, _Mapping]] = ...) -> None: ...

class ScanStrangers(_message.Message):
    __slots__ = ("mean", "deviation", "grey_mean")
    MEAN_FIELD_NUMBER: _ClassVar[int]
    DEVIATION_FIELD_NUMBER: _ClassVar[int]
    GREY_MEAN_FIELD_NUMBER: _ClassVar[int]
    mean: float
    deviation: float
    grey_mean: float
    def __init__(self, mean: _Optional[float] = ..., deviation: _Optional[float] = ..., grey_mean: _Optional[float] = ...) -> None: ...

class StoredVector(_message.Message):
    __slots__ = ("sighting_id", "kind", "embedding")
    SIGHTING_ID_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    sighting_id: str
    kind: _types_pb2.Kind
    embedding: _types_pb2.Embedding
    def __init__(self, sighting_id: _Optional[str] = ..., kind: _Optional[_Union[_types_pb2.Kind, str]] = ..., embedding: _Optional[_Union[_types_pb2.Embedding, _Mapping]] = ...) -> None: ...

class ScanResponse(_message.Message):
    __slots__ = ("matches", "cameras", "unfinished", "partial", "searched", "wanted", "shown")
    MATCHES_FIELD_NUMBER: _ClassVar[int]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    UNFINISHED_FIELD_NUMBER: _ClassVar[int]
    PARTIAL_FIELD_NUMBER: _ClassVar[int]
    SEARCHED_FIELD_NUMBER: _ClassVar[int]
    WANTED_FIELD_NUMBER: _ClassVar[int]
    SHOWN_FIELD_NUMBER: _ClassVar[int]
    matches: _containers.RepeatedCompositeFieldContainer[_matcher_pb2.Match]
    cameras: _containers.RepeatedScalarFieldContainer[str]
    unfinished: _containers.RepeatedScalarFieldContainer[str]
    partial: bool
    searched: int
    wanted: _containers.RepeatedCompositeFieldContainer[StoredVector]
    shown: _containers.RepeatedCompositeFieldContainer[_matcher_pb2.GetSightingResponse]
    def __init__(self, matches: _Optional[_Iterable[_Union[_matcher_pb2.Match, _Mapping]]] = ..., cameras: _Optional[_Iterable[str]] = ..., unfinished: _Optional[_Iterable[str]] = ..., partial: _Optional[bool] = ..., searched: _Optional[int] = ..., wanted: _Optional[_Iterable[_Union[StoredVector, _Mapping]]] = ..., shown: _Optional[_Iterable[_Union[_matcher_pb2.GetSightingResponse, _Mapping]]] = ...) -> None: ...

class Spaces(_message.Message):
    __slots__ = ("current", "coming")
    class CurrentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class ComingEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    CURRENT_FIELD_NUMBER: _ClassVar[int]
    COMING_FIELD_NUMBER: _ClassVar[int]
    current: _containers.ScalarMap[str, str]
    coming: _containers.ScalarMap[str, str]
    def __init__(self, current: _Optional[_Mapping[str, str]] = ..., coming: _Optional[_Mapping[str, str]] = ...) -> None: ...

class CountEmbeddedRequest(_message.Message):
    __slots__ = ("partitions", "spaces", "counted")
    class CountedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    SPACES_FIELD_NUMBER: _ClassVar[int]
    COUNTED_FIELD_NUMBER: _ClassVar[int]
    partitions: _containers.RepeatedScalarFieldContainer[int]
    spaces: Spaces
    counted: _containers.ScalarMap[str, str]
    def __init__(self, partitions: _Optional[_Iterable[int]] = ..., spaces: _Optional[_Union[Spaces, _Mapping]] = ..., counted: _Optional[_Mapping[str, str]] = ...) -> None: ...

class CountEmbeddedResponse(_message.Message):
    __slots__ = ("done", "total", "settled")
    DONE_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    done: int
    total: int
    settled: bool
    def __init__(self, done: _Optional[int] = ..., total: _Optional[int] = ..., settled: _Optional[bool] = ...) -> None: ...

class ReadSightingsRequest(_message.Message):
    __slots__ = ("partitions", "list")
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    LIST_FIELD_NUMBER: _ClassVar[int]
    partitions: _containers.RepeatedScalarFieldContainer[int]
    list: _matcher_pb2.ListSightingsRequest
    def __init__(self, partitions: _Optional[_Iterable[int]] = ..., list: _Optional[_Union[_matcher_pb2.ListSightingsRequest, _Mapping]] = ...) -> None: ...

class ReadSightingsResponse(_message.Message):
    __slots__ = ("sighting",)
    SIGHTING_FIELD_NUMBER: _ClassVar[int]
    sighting: _matcher_pb2.SightingRecord
    def __init__(self, sighting: _Optional[_Union[_matcher_pb2.SightingRecord, _Mapping]] = ...) -> None: ...

class ReadRecordingsRequest(_message.Message):
    __slots__ = ("partitions",)
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    partitions: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, partitions: _Optional[_Iterable[int]] = ...) -> None: ...

class ReadRecordingsResponse(_message.Message):
    __slots__ = ("recordings",)
    RECORDINGS_FIELD_NUMBER: _ClassVar[int]
    recordings: _containers.RepeatedCompositeFieldContainer[_matcher_pb2.Recording]
    def __init__(self, recordings: _Optional[_Iterable[_Union[_matcher_pb2.Recording, _Mapping]]] = ...) -> None: ...

class ReadAttemptRequest(_message.Message):
    __slots__ = ("partition", "source_id")
    PARTITION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_ID_FIELD_NUMBER: _ClassVar[int]
    partition: int
    source_id: str
    def __init__(self, partition: _Optional[int] = ..., source_id: _Optional[str] = ...) -> None: ...

class ReadAttemptResponse(_message.Message):
    __slots__ = ("source", "result", "failure")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    source: _topics_pb2.Source
    result: _ingest_pb2.UploadResponse
    failure: str
    def __init__(self, source: _Optional[_Union[_topics_pb2.Source, _Mapping]] = ..., result: _Optional[_Union[_ingest_pb2.UploadResponse, _Mapping]] = ..., failure: _Optional[str] = ...) -> None: ...

class EraseHereRequest(_message.Message):
    __slots__ = ("partitions", "erase", "survey")
    PARTITIONS_FIELD_NUMBER: _ClassVar[int]
    ERASE_FIELD_NUMBER: _ClassVar[int]
    SURVEY_FIELD_NUMBER: _ClassVar[int]
    partitions: _containers.RepeatedScalarFieldContainer[int]
    erase: _privacy_pb2.EraseRequest
    survey: bool
    def __init__(self, partitions: _Optional[_Iterable[int]] = ..., erase: _Optional[_Union[_privacy_pb2.EraseRequest, _Mapping]] = ..., survey: _Optional[bool] = ...) -> None: ...

class EraseHereResponse(_message.Message):
    __slots__ = ("sightings", "known_ids", "cameras")
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    KNOWN_IDS_FIELD_NUMBER: _ClassVar[int]
    CAMERAS_FIELD_NUMBER: _ClassVar[int]
    sightings: int
    known_ids: _containers.RepeatedScalarFieldContainer[str]
    cameras: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sightings: _Optional[int] = ..., known_ids: _Optional[_Iterable[str]] = ..., cameras: _Optional[_Iterable[str]] = ...) -> None: ...
