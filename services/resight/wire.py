"""Between the contract's messages and the values that the code computes with."""

import numpy as np

from resight.boxes import Floats, from_xywh, to_xywh
from resight.errors import InputError
from resight.v1 import types_pb2
from resight.vocabulary import KINDS, Kind

FORMAT_VERSION = 1  # of the topic messages
SECOND = 1_000_000_000  # in nanoseconds
PICTURE_CODEC = "picture"

_KINDS: dict[int, Kind] = {types_pb2.KIND_PERSON: "person", types_pb2.KIND_VEHICLE: "vehicle"}


def pack_kind(kind: str | None) -> types_pb2.Kind:
    if kind is None:
        return types_pb2.KIND_UNSPECIFIED
    if kind not in KINDS:
        raise InputError(f"There is no kind {kind!r}; use {' or '.join(KINDS)}.")
    return types_pb2.KIND_PERSON if kind == "person" else types_pb2.KIND_VEHICLE


def unpack_kind(kind: int) -> Kind:
    if kind not in _KINDS:
        raise InputError(f"There is no kind {kind}; use KIND_PERSON or KIND_VEHICLE.")
    return _KINDS[kind]


def pack_box(box: Floats) -> types_pb2.Box:
    x, y, width, height = to_xywh(box).tolist()
    return types_pb2.Box(x=x, y=y, width=width, height=height)


def unpack_box(box: types_pb2.Box) -> Floats:
    return from_xywh(np.array([box.x, box.y, box.width, box.height]))
