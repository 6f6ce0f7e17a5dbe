from resight.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DetectRequest(_message.Message):
    __slots__ = ("picture", "with_doubtful")
    PICTURE_FIELD_NUMBER: _ClassVar[int]
    WITH_DOUBTFUL_FIELD_NUMBER: _ClassVar[int]
    picture: bytes
    with_doubtful: bool
    def __init__(self, picture: _Optional[bytes] = ..., with_doubtful: _Optional[bool] = ...) -> None: ...

class DetectResponse(_message.Message):
    __slots__ = ("subjects", "doubtful")
    SUBJECTS_FIELD_NUMBER: _ClassVar[int]
    DOUBTFUL_FIELD_NUMBER: _ClassVar[int]
    subjects: _containers.RepeatedCompositeFieldContainer[_types_pb2.Subject]
    doubtful: _containers.RepeatedCompositeFieldContainer[_types_pb2.Subject]
    def __init__(self, subjects: _Optional[_Iterable[_Union[_types_pb2.Subject, _Mapping]]] = ..., doubtful: _Optional[_Iterable[_Union[_types_pb2.Subject, _Mapping]]] = ...) -> None: ...
