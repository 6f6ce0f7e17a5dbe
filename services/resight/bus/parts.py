"""A message too large for one Kafka record travels in parts, each with a header `part`: "ID INDEX COUNT"."""

import secrets
from dataclasses import dataclass, field

from resight.errors import InputError
from resight.vocabulary import MAX_PICTURE_BYTES

Headers = list[tuple[str, bytes]]

PART_BYTES = 900_000  # brokers take a megabyte unless told otherwise

_MAX_PARTS = MAX_PICTURE_BYTES // PART_BYTES + 2
# A sender that dies leaves a message unfinished. It is forgotten past either limit.
_PATIENCE = 10_000  # records
_MAX_HELD = 4 * _MAX_PARTS  # parts


def split(value: bytes) -> list[tuple[bytes, Headers]]:
    if len(value) <= PART_BYTES:
        return [(value, [])]
    starts, name = range(0, len(value), PART_BYTES), secrets.token_hex(8)
    return [
        (value[start : start + PART_BYTES], [("part", f"{name} {index} {len(starts)}".encode())])
        for index, start in enumerate(starts)
    ]


@dataclass
class _Unfinished:
    offset: int
    parts: list[bytes] = field(default_factory=list)


class Joiner:
    """For one partition, where several senders' parts may interleave."""

    def __init__(self) -> None:
        self._unfinished: dict[bytes, _Unfinished] = {}

    def offsets(self) -> list[int]:
        """Of the first part of each message that is not yet whole."""
        return [each.offset for each in self._unfinished.values()]

    def add(self, offset: int, value: bytes, headers: Headers) -> tuple[int, bytes] | None:
        """A whole message, with the offset at which it began."""
        for name, oldest in list(self._unfinished.items()):
            if (
                offset - oldest.offset > _PATIENCE
                or sum(len(u.parts) for u in self._unfinished.values()) > _MAX_HELD
            ):
                del self._unfinished[name]
        header = dict(headers).get("part")
        if header is None:
            return offset, value
        try:
            name, *numbers = header.split()
            index, count = map(int, numbers)
        except ValueError:
            raise InputError("Its header `part` is not 'ID INDEX COUNT'.") from None
        if count > _MAX_PARTS:
            raise InputError(f"A message has at most {_MAX_PARTS} parts.")
        if index == 0:
            self._unfinished[name] = _Unfinished(offset)
        own = self._unfinished.get(name)
        if own is None or index != len(own.parts):  # reading began in the middle of it, or this is a repeat
            return None
        own.parts.append(value)
        if len(own.parts) < count:
            return None
        del self._unfinished[name]
        return own.offset, b"".join(own.parts)
