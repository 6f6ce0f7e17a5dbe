from resight.v1 import topics_pb2 as _topics_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class UploadRequest(_message.Message):
    __slots__ = ("event",)
    EVENT_FIELD_NUMBER: _ClassVar[int]
    event: _topics_pb2.FrameEvent
    def __init__(self, event: _Optional[_Union[_topics_pb2.FrameEvent, _Mapping]] = ...) -> None: ...

class UploadResponse(_message.Message):
    __slots__ = ("already_indexed", "frames", "damaged", "sightings")
    ALREADY_INDEXED_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    DAMAGED_FIELD_NUMBER: _ClassVar[int]
    SIGHTINGS_FIELD_NUMBER: _ClassVar[int]
    already_indexed: bool
    frames: int
    damaged: int
    sightings: int
    def __init__(self, already_indexed: _Optional[bool] = ..., frames: _Optional[int] = ..., damaged: _Optional[int] = ..., sightings: _Optional[int] = ...) -> None: ...
