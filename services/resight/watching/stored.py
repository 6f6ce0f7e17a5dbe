"""What a watchlist keeps, as it is stored: MessagePack, with the format's version in each value."""

from datetime import datetime
from typing import Literal, Self

import msgspec

from resight.errors import ResightError
from resight.v1 import watch_pb2
from resight.v1.topics_pb2 import Erasure
from resight.vocabulary import Kind
from resight.wire import pack_kind


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1

    @classmethod
    def decode(cls, value: bytes) -> Self:
        try:
            return msgspec.msgpack.decode(value, type=cls)
        except msgspec.DecodeError as error:
            raise ResightError(f"The watchlist is damaged, or from a newer Resight: {error}") from None

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)


class Head(Stored, frozen=True, kw_only=True):
    """Every write to entries and alerts depends on it, which puts those of all processes in one order."""

    edition: str = ""  # new at each change of the entries, and whenever sightings are forgotten
    last_alert: int = 0


class Entry(Stored, frozen=True, kw_only=True):
    id: str
    label: str
    reason: str
    kinds: list[Kind]
    cameras: list[str]
    sighting_ids: list[str]
    made_by: str
    created: datetime
    expires: datetime
    averaged: bool  # it is made of several views
    origins: list[bytes] = []  # an Erasure for each of `sighting_ids`: its source, times and best view's box

    def traced(self) -> list[Erasure]:
        return [*map(Erasure.FromString, self.origins)]

    def pack(self) -> watch_pb2.Watch:
        shown = ("id", "label", "reason", "cameras", "sighting_ids", "made_by", "created", "expires")
        kind = pack_kind(self.kinds[0] if len(self.kinds) == 1 else None)
        return watch_pb2.Watch(kind=kind, **{name: getattr(self, name) for name in shown})


class Crops(Stored, frozen=True, kw_only=True):
    """An entry's, for when the embedder changes."""

    examples: list[list[bytes]]  # the JPEG views of each picture, then of each of its `sighting_ids`


class Embeddings(Stored, frozen=True, kw_only=True):
    """An entry's."""

    by_space: dict[str, bytes]  # little-endian float32


class Alert(Stored, frozen=True, kw_only=True):
    id: str
    number: int = 0  # given when it is stored
    raised: datetime
    watch_id: str
    label: str
    sighting_id: str
    camera: str
    kind: Kind
    first_seen: datetime
    score: float
    threshold: float

    def pack(self) -> watch_pb2.Alert:
        values = {field.name: getattr(self, field.name) for field in watch_pb2.Alert.DESCRIPTOR.fields}
        values["kind"] = pack_kind(self.kind)
        return watch_pb2.Alert(**values)


class Traffic(Stored, frozen=True, kw_only=True):
    """How many sightings of one kind one camera had in a day."""

    camera: str
    kind: Kind
    sightings: int
    counted: datetime


class Webhook(Stored, frozen=True, kw_only=True):
    id: str
    url: str
    secret: str
    created: datetime
    taken: int  # the number of the last alert that needs no more attempts
    due: datetime  # no attempt starts before this
    failures: int = 0  # in a row
    problem: str = ""
