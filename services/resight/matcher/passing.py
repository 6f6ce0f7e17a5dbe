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
    since_ns: int | None
    until_ns: int | None

    @classmethod
    def of(cls, filter: Filter) -> Passing:
        since, until = (
            min(max(time.ToNanoseconds(), -_INT64), _INT64) if given else None
            for time, given in [
                (filter.since, filter.HasField("since")),
                (filter.until, filter.HasField("until")),
            ]
        )
        return cls(unpack_kind(filter.kind) if filter.kind else None, frozenset(filter.cameras), since, until)

    def as_sql(self) -> tuple[str, list[str | int]]:
        """A condition on `sightings`, and its parameters."""
        conditions = {
            "kind = ?": self.kind,
            "camera IN (SELECT value FROM json_each(?))": json.dumps([*self.cameras])
            if self.cameras
            else None,
            "last_seen_ns >= ?": self.since_ns,
            "first_seen_ns <= ?": self.until_ns,
        }
        stated = {condition: value for condition, value in conditions.items() if value is not None}
        return " AND ".join(stated) or "TRUE", list(stated.values())
