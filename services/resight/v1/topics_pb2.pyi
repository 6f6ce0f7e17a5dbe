from resight.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FrameEvent(_message.Message):
    __slots__ = ("format_version", "source", "chunk", "end", "number", "hurry")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    HURRY_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    source: Source
    chunk: FrameChunk
    end: SourceEnd
    number: int
    hurry: bool
    def __init__(self, format_version: _Optional[int] = ..., source: _Optional[_Union[Source, _Mapping]] = ..., chunk: _Optional[_Union[FrameChunk, _Mapping]] = ..., end: _Optional[_Union[SourceEnd, _Mapping]] = ..., number: _Optional[int] = ..., hurry: _Optional[bool] = ...) -> None: ...

class TrackletEvent(_message.Message):
    __slots__ = ("format_version", "source", "tracklet", "end", "rewind", "mark")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TRACKLET_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    REWIND_FIELD_NUMBER: _ClassVar[int]
    MARK_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    source: Source
    tracklet: Tracklet
    end: SourceEnd
    rewind: Mark
    mark: Mark
    def __init__(self, format_version: _Optional[int] = ..., source: _Optional[_Union[Source, _Mapping]] = ..., tracklet: _Optional[_Union[Tracklet, _Mapping]] = ..., end: _Optional[_Union[SourceEnd, _Mapping]] = ..., rewind: _Optional[_Union[Mark, _Mapping]] = ..., mark: _Optional[_Union[Mark, _Mapping]] = ...) -> None: ...

class SightingEvent(_message.Message):
    __slots__ = ("format_version", "source", "sighting", "end", "rewind", "stretch", "mark")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    SIGHTING_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    REWIND_FIELD_NUMBER: _ClassVar[int]
    STRETCH_FIELD_NUMBER: _ClassVar[int]
    MARK_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    source: Source
    sighting: Sighting
    end: SourceEnd
    rewind: Mark
    stretch: Tracklet
    mark: Mark
    def __init__(self, format_version: _Optional[int] = ..., source: _Optional[_Union[Source, _Mapping]] = ..., sighting: _Optional[_Union[Sighting, _Mapping]] = ..., end: _Optional[_Union[SourceEnd, _Mapping]] = ..., rewind: _Optional[_Union[Mark, _Mapping]] = ..., stretch: _Optional[_Union[Tracklet, _Mapping]] = ..., mark: _Optional[_Union[Mark, _Mapping]] = ...) -> None: ...

class Mark(_message.Message):
    __slots__ = ("lane", "generation", "sequence")
    LANE_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    lane: str
    generation: int
    sequence: int
    def __init__(self, lane: _Optional[str] = ..., generation: _Optional[int] = ..., sequence: _Optional[int] = ...) -> None: ...

class Source(_message.Message):
    __slots__ = ("id", "camera", "name", "start_time_ns", "epoch", "choices", "live", "masks")
    class ChoicesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    ID_FIELD_NUMBER: _ClassVar[int]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    START_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    CHOICES_FIELD_NUMBER: _ClassVar[int]
    LIVE_FIELD_NUMBER: _ClassVar[int]
    MASKS_FIELD_NUMBER: _ClassVar[int]
    id: str
    camera: str
    name: str
    start_time_ns: int
    epoch: int
    choices: _containers.ScalarMap[str, str]
    live: bool
    masks: _containers.RepeatedCompositeFieldContainer[_types_pb2.Polygon]
    def __init__(self, id: _Optional[str] = ..., camera: _Optional[str] = ..., name: _Optional[str] = ..., start_time_ns: _Optional[int] = ..., epoch: _Optional[int] = ..., choices: _Optional[_Mapping[str, str]] = ..., live: _Optional[bool] = ..., masks: _Optional[_Iterable[_Union[_types_pb2.Polygon, _Mapping]]] = ...) -> None: ...

class SourceEnd(_message.Message):
    __slots__ = ("frames", "damaged", "abandoned", "sightings", "failure")
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    ABANDONED_FIELD_NUMBER: _ClassVar[int]
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    frames: int
    damaged: int
    abandoned: bool
    sightings: int
    failure: str
    def __init__(self, frames: _Optional[int] = ..., damaged: _Optional[int] = ..., abandoned: _Optional[bool] = ..., sightings: _Optional[int] = ..., failure: _Optional[str] = ...) -> None: ...

class FrameChunk(_message.Message):
    __slots__ = ("codec", "packets")
    CODEC_FIELD_NUMBER: _ClassVar[int]
    PACKETS_FIELD_NUMBER: _ClassVar[int]
    codec: Codec
    packets: _containers.RepeatedCompositeFieldContainer[Packet]
    def __init__(self, codec: _Optional[_Union[Codec, _Mapping]] = ..., packets: _Optional[_Iterable[_Union[Packet, _Mapping]]] = ...) -> None: ...

class Packet(_message.Message):
    __slots__ = ("data", "capture_time_ns", "hidden")
    DATA_FIELD_NUMBER: _ClassVar[int]
    CAPTURE_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    HIDDEN_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    capture_time_ns: int
    hidden: bool
    def __init__(self, data: _Optional[bytes] = ..., capture_time_ns: _Optional[int] = ..., hidden: _Optional[bool] = ...) -> None: ...

class Codec(_message.Message):
    __slots__ = ("name", "extradata", "width", "height", "pixel_format", "tag", "bits_per_coded_sample", "quarter_turns", "pixel_aspect", "times_in_packet_order", "mirrored")
    NAME_FIELD_NUMBER: _ClassVar[int]
    EXTRADATA_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    PIXEL_FORMAT_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    BITS_PER_CODED_SAMPLE_FIELD_NUMBER: _ClassVar[int]
    QUARTER_TURNS_FIELD_NUMBER: _ClassVar[int]
    PIXEL_ASPECT_FIELD_NUMBER: _ClassVar[int]
    TIMES_IN_PACKET_ORDER_FIELD_NUMBER: _ClassVar[int]
    MIRRORED_FIELD_NUMBER: _ClassVar[int]
    name: str
    extradata: bytes
    width: int
    height: int
    pixel_format: str
    tag: bytes
    bits_per_coded_sample: int
    quarter_turns: int
    pixel_aspect: float
    times_in_packet_order: bool
    mirrored: bool
    def __init__(self, name: _Optional[str] = ..., extradata: _Optional[bytes] = ..., width: _Optional[int] = ..., height: _Optional[int] = ..., pixel_format: _Optional[str] = ..., tag: _Optional[bytes] = ..., bits_per_coded_sample: _Optional[int] = ..., quarter_turns: _Optional[int] = ..., pixel_aspect: _Optional[float] = ..., times_in_packet_order: _Optional[bool] = ..., mirrored: _Optional[bool] = ...) -> None: ...

class Tracklet(_message.Message):
    __slots__ = ("id", "revision", "closed", "kind", "first_frame", "last_frame", "first_seen_ns", "last_seen_ns", "path", "views", "scene_jpeg", "frame_width", "frame_height")
    ID_FIELD_NUMBER: _ClassVar[int]
    REVISION_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    FIRST_FRAME_FIELD_NUMBER: _ClassVar[int]
    LAST_FRAME_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEEN_NS_FIELD_NUMBER: _ClassVar[int]
    LAST_SEEN_NS_FIELD_NUMBER: _ClassVar[int]
    PATH_FIELD_NUMBER: _ClassVar[int]
    VIEWS_FIELD_NUMBER: _ClassVar[int]
    SCENE_JPEG_FIELD_NUMBER: _ClassVar[int]
    FRAME_WIDTH_FIELD_NUMBER: _ClassVar[int]
    FRAME_HEIGHT_FIELD_NUMBER: _ClassVar[int]
    id: str
    revision: int
    closed: bool
    kind: _types_pb2.Kind
    first_frame: int
    last_frame: int
    first_seen_ns: int
    last_seen_ns: int
    path: _containers.RepeatedCompositeFieldContainer[_types_pb2.PathPoint]
    views: _containers.RepeatedCompositeFieldContainer[View]
    scene_jpeg: bytes
    frame_width: int
    frame_height: int
    def __init__(self, id: _Optional[str] = ..., revision: _Optional[int] = ..., closed: _Optional[bool] = ..., kind: _Optional[_Union[_types_pb2.Kind, str]] = ..., first_frame: _Optional[int] = ..., last_frame: _Optional[int] = ..., first_seen_ns: _Optional[int] = ..., last_seen_ns: _Optional[int] = ..., path: _Optional[_Iterable[_Union[_types_pb2.PathPoint, _Mapping]]] = ..., views: _Optional[_Iterable[_Union[View, _Mapping]]] = ..., scene_jpeg: _Optional[bytes] = ..., frame_width: _Optional[int] = ..., frame_height: _Optional[int] = ...) -> None: ...

class View(_message.Message):
    __slots__ = ("frame", "capture_time_ns", "box", "crop_jpeg", "blanked", "masked_by")
    FRAME_FIELD_NUMBER: _ClassVar[int]
    CAPTURE_TIME_NS_FIELD_NUMBER: _ClassVar[int]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CROP_JPEG_FIELD_NUMBER: _ClassVar[int]
    BLANKED_FIELD_NUMBER: _ClassVar[int]
    MASKED_BY_FIELD_NUMBER: _ClassVar[int]
    frame: int
    capture_time_ns: int
    box: _types_pb2.Box
    crop_jpeg: bytes
    blanked: _containers.RepeatedCompositeFieldContainer[_types_pb2.Box]
    masked_by: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, frame: _Optional[int] = ..., capture_time_ns: _Optional[int] = ..., box: _Optional[_Union[_types_pb2.Box, _Mapping]] = ..., crop_jpeg: _Optional[bytes] = ..., blanked: _Optional[_Iterable[_Union[_types_pb2.Box, _Mapping]]] = ..., masked_by: _Optional[_Iterable[str]] = ...) -> None: ...

class Sighting(_message.Message):
    __slots__ = ("tracklet", "embedding")
    TRACKLET_FIELD_NUMBER: _ClassVar[int]
    EMBEDDING_FIELD_NUMBER: _ClassVar[int]
    tracklet: Tracklet
    embedding: _types_pb2.Embedding
    def __init__(self, tracklet: _Optional[_Union[Tracklet, _Mapping]] = ..., embedding: _Optional[_Union[_types_pb2.Embedding, _Mapping]] = ...) -> None: ...

class Erasure(_message.Message):
    __slots__ = ("format_version", "key", "source", "generation", "tracklet", "echo", "regions")
    FORMAT_VERSION_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    TRACKLET_FIELD_NUMBER: _ClassVar[int]
    ECHO_FIELD_NUMBER: _ClassVar[int]
    REGIONS_FIELD_NUMBER: _ClassVar[int]
    format_version: int
    key: str
    source: Source
    generation: int
    tracklet: Tracklet
    echo: bool
    regions: _containers.RepeatedCompositeFieldContainer[_types_pb2.Polygon]
    def __init__(self, format_version: _Optional[int] = ..., key: _Optional[str] = ..., source: _Optional[_Union[Source, _Mapping]] = ..., generation: _Optional[int] = ..., tracklet: _Optional[_Union[Tracklet, _Mapping]] = ..., echo: _Optional[bool] = ..., regions: _Optional[_Iterable[_Union[_types_pb2.Polygon, _Mapping]]] = ...) -> None: ...
