"""The audit trail. Each entry holds the hash of the one before, and a seal kept apart holds the last's."""

import hashlib
import logging
import math
import re
import threading
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal

import msgspec

from resight.access.store import AccessStore
from resight.errors import InputError
from resight.v1.access_pb2 import AuditEntry, AuditVerdict, ReadAuditRequest, ReadAuditResponse

log = logging.getLogger(__name__)

_SEAL_PLACE = "audit", "seal"
_SEAL = re.compile(r"([0-9]{1,18}):([0-9a-f]{64})")
_MAX_PROBLEMS = 100


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    """As `AuditEntry` describes it. The trail fills in `number` and `previous`."""

    format: Literal[1] = 1
    number: Annotated[int, msgspec.Meta(ge=0, le=10**18)] = 0
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    who: str
    token_id: str
    role: str
    origin: str
    operation: str
    allowed: bool
    reason: str
    details: dict[str, str]
    previous: str = ""

    def pack(self) -> AuditEntry:
        return AuditEntry(**{field.name: getattr(self, field.name) for field in AuditEntry.DESCRIPTOR.fields})


class Trail:
    def __init__(self, store: AccessStore) -> None:
        self._store = store
        self._turn = threading.Lock()  # only spares this process's threads from retrying

    def record(self, entry: Entry) -> None:
        with self._turn:
            while True:
                # From the seal, not from the last line, so that a new entry never covers a removal.
                old = self._store.get(*_SEAL_PLACE)
                number, previous = _opened(old)
                line = msgspec.json.encode(
                    msgspec.structs.replace(entry, number=number + 1, previous=previous)
                )
                seal = f"{number + 1}:{_hash(line)}"
                if self._store.append(*_SEAL_PLACE, old, seal.encode(), line):
                    break
        if entry.token_id:  # a server's log is a copy of the seals that the store's owner may not reach
            verdict = "allowed" if entry.allowed else "refused"
            log.info("Audit %s: %s %s to %s %r.", seal, entry.operation, verdict, entry.token_id, entry.who)

    def read_audit(self, request: ReadAuditRequest) -> Iterator[ReadAuditResponse]:
        if request.seal and not _SEAL.fullmatch(request.seal):
            raise InputError("A seal is a number, a colon and 64 digits, as `resight audit` prints it.")
        since, until = (
            moment.seconds + moment.nanos / 1e9 if request.HasField(name) else unset
            for name, moment, unset in (
                ("since", request.since, -math.inf),
                ("until", request.until, math.inf),
            )
        )
        stored, lines = self._store.lines(*_SEAL_PLACE)
        problems: list[str] = []
        number, digest, seal, sealed = 0, "", "", not request.seal
        for line in lines:
            try:
                entry = msgspec.json.decode(line, type=Entry)
                packed = entry.pack()
            except ValueError, OverflowError, msgspec.DecodeError:
                number += 1
                problems.append(f"Entry {number} cannot be read: it was altered, or is a newer Resight's.")
            else:
                problems += _faults(number, digest, claimed=(entry.number - 1, entry.previous))
                number = entry.number
                if since <= entry.time.timestamp() <= until:
                    yield ReadAuditResponse(entry=packed)
            digest = _hash(line)
            seal = f"{number}:{digest}"
            sealed |= seal == request.seal
        problems += _faults(number, digest, claimed=_opened(stored))
        if not sealed:
            problems.insert(0, "The trail does not hold the entries that the given seal was made for.")
        yield ReadAuditResponse(verdict=AuditVerdict(problems=problems[:_MAX_PROBLEMS], seal=seal))


def _faults(number: int, digest: str, *, claimed: tuple[int, str]) -> list[str]:
    """Compares an entry with what the next one, or the seal, says came before it."""
    last, expected = claimed
    if last == number + 1:
        return [f"Entry {last} is missing."]
    if last > number:
        return [f"Entries {number + 1} to {last} are missing."]
    if last < number:
        return [
            f"The count goes back after entry {number}: entries were added or moved, or the seal changed."
        ]
    return [] if expected == digest else [f"Entry {number or 1} was altered."]


def _opened(seal: bytes | None) -> tuple[int, str]:
    """One that is lost or damaged starts the count again, which shows."""
    parts = _SEAL.fullmatch((seal or b"").decode(errors="replace"))
    return (int(parts[1]), parts[2]) if parts else (0, "")


def _hash(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()
