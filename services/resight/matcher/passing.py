"""Which sightings pass a request's filter."""

import json
from typing import NamedTuple

from resight.v1.matcher_pb2 import Filter
from resight.vocabulary import Kind
from resight.wire import unpack_kind

_INT64 = 2**63 - 1


class Passing(NamedTuple):
    kind: Kind | None
    cameras: frozenset[str]  # all, if it is empty
    times_ns: tuple[int, int] | None  # since and until

    @classmethod
    def of(cls, filter: Filter) -> Passing:
        since = filter.since.ToNanoseconds() if filter.HasField("since") else -_INT64
        until = filter.until.ToNanoseconds() if filter.HasField("until") else _INT64
        since, until = (min(max(time, -_INT64), _INT64) for time in (since, until))
        times = None if (since, until) == (-_INT64, _INT64) else (since, until)
        return cls(unpack_kind(filter.kind) if filter.kind else None, frozenset(filter.cameras), times)

    def as_sql(self) -> tuple[str, list[str | int]]:
        """A condition on `sightings`, and its parameters."""
        stated: dict[str, str | int] = {}
        if self.kind:
            stated["kind = ?"] = self.kind
        if self.cameras:
            stated["camera IN (SELECT value FROM json_each(?))"] = json.dumps([*self.cameras])
        if self.times_ns:
            stated["last_seen_ns >= ?"], stated["first_seen_ns <= ?"] = self.times_ns
        return " AND ".join(stated) or "TRUE", list(stated.values())
