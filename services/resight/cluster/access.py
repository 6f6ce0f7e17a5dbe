"""A cluster's tokens and audit trail. They live in Redis, and searches go on while it is briefly away."""

import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from resight.access.rules import SERVICE
from resight.access.store import AccessFile
from resight.access.tokens import TOKENS, StoredToken, Tokens
from resight.access.trail import Entry, Trail
from resight.errors import OutageError, ResightError
from resight.registry.redis_store import RedisStore

_TRUST_SECONDS = 600  # in a copy of the tokens, which cannot show what was revoked since
_LIFE = timedelta(hours=1)  # of a service's token, unless it is renewed
_WAITING = "unsent audit"


class ClusterTokens(Tokens):
    """Each process makes a token for its own calls, so services share no secret and Redis holds none."""

    _store: RedisStore

    def __init__(self, store: RedisStore) -> None:
        super().__init__(store)
        self._own, self.own_secret = StoredToken.issue(SERVICE, "")
        self._copy: dict[str, StoredToken] = {}
        self._trusted_until = 0.0
        self._away = False

    def find(self, id: str) -> StoredToken | None:
        known = self._copy.get(id)
        known = None if known and known.expired else known
        if known and known.role == SERVICE:
            return known
        try:
            if self._away:
                self._store.probe()
            found = super().find(id)
        except OutageError:
            if known and time.monotonic() < self._trusted_until:
                return known
            raise
        if not found:  # so that an outage does not bring it back
            self._copy.pop(id, None)
        return found

    def tend(self) -> None:
        """Renews the copy and this process's token, and clears away those of dead processes."""
        try:
            stored = self._store.items(TOKENS)
            tokens = {id: StoredToken.decode(value) for id, value in stored.items()}
            own, now = tokens.get(self._own.id), datetime.now(UTC)
            if not (own and own.expires and own.expires > now + _LIFE / 2):
                tokens[self._own.id] = own = msgspec.structs.replace(self._own, expires=now + _LIFE)
                self._store.swap(TOKENS, own.id, stored.get(own.id), msgspec.json.encode(own))
            for token in tokens.values():
                if token.expired:
                    self._store.swap(TOKENS, token.id, stored[token.id], None)
        except OutageError:
            self._away = True
            raise
        # Services go on knowing each other if Redis loses its data.
        known = self._copy.copy()  # `find` changes it on other threads
        peers = {id: token for id, token in known.items() if token.role == SERVICE and not token.expired}
        self._copy, self._trusted_until, self._away = peers | tokens, time.monotonic() + _TRUST_SECONDS, False


class ClusterTrail(Trail):
    """A service with a folder keeps its entries there until Redis is back. Any other refuses to act."""

    def __init__(self, store: RedisStore, folder: Path | None) -> None:
        super().__init__(store)
        self._waiting = AccessFile(folder) if folder else None
        self._behind = bool(self._waiting and self._waiting.items(_WAITING))

    def record(self, entry: Entry) -> None:
        if not self._waiting:
            return super().record(entry)
        if not self._behind:
            with suppress(OutageError):
                return super().record(entry)
        key = f"{time.time_ns():020} {secrets.token_hex(4)}"
        self._waiting.swap(_WAITING, key, None, msgspec.json.encode(entry))
        self._behind = True
        return None

    def tend(self) -> None:
        """A failure between the two writes doubles an entry, rather than losing it."""
        if not (self._waiting and self._behind):
            return
        self._behind = False  # first, so that an entry that arrives meanwhile sets it again
        try:
            for key, value in sorted(self._waiting.items(_WAITING).items()):
                super().record(msgspec.json.decode(value, type=Entry))
                self._waiting.swap(_WAITING, key, value, None)
        except ResightError:
            self._behind = True
            raise
