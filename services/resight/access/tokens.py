"""Tokens. Only a hash of each is stored; a fast one will do, since a secret is 256 random bits."""

import hashlib
import hmac
import re
import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal, Self

import msgspec

from resight.access.rules import SERVICE
from resight.access.store import AccessStore
from resight.errors import InputError, ResightError, TokenError
from resight.names import check_name
from resight.v1 import access_pb2
from resight.vocabulary import TOKEN_ROLES

TOKENS, _LINKS = "tokens", "links"
LINK_LIFE = timedelta(hours=24)

_SECRET = re.compile(r"resight_([0-9a-f]{12})_[0-9a-f]{64}")


class StoredToken(msgspec.Struct, frozen=True, kw_only=True):
    format: Literal[1] = 1
    id: str
    name: str
    role: str
    sha256: str
    created: datetime
    expires: datetime | None = None

    @classmethod
    def issue(cls, role: str, name: str) -> tuple[Self, str]:
        """The token and its secret."""
        id = secrets.token_hex(6)
        secret = f"resight_{id}_{secrets.token_hex(32)}"
        return cls(id=id, name=name, role=role, sha256=_hash(secret), created=datetime.now(UTC)), secret

    @classmethod
    def decode(cls, value: bytes) -> Self:
        try:
            return msgspec.json.decode(value, type=cls)
        except msgspec.DecodeError as error:
            raise ResightError(f"A stored token is damaged, or from a newer Resight: {error}") from None

    @property
    def expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.now(UTC)

    def pack(self) -> access_pb2.Token:
        return access_pb2.Token(id=self.id, name=self.name, role=self.role, created=self.created)


class Tokens:
    def __init__(self, store: AccessStore) -> None:
        self._store = store

    def verify(self, secret: str | None) -> StoredToken:
        if not secret:
            raise TokenError("A token is needed: set RESIGHT_TOKEN to one from `resight token create`.")
        parts = _SECRET.fullmatch(secret)
        token = self.find(parts[1]) if parts else None
        if token is None or not hmac.compare_digest(token.sha256, _hash(secret)):
            raise TokenError("The server does not know this token: it is mistyped, revoked or expired.")
        return token

    def find(self, id: str) -> StoredToken | None:
        value = self._store.get(TOKENS, id)
        token = StoredToken.decode(value) if value else None
        return None if token is None or token.expired else token

    def claim_first_start(self) -> bool:
        """True once in a store's life, and only if it has no admin by then."""
        if self._store.get("starts", "first") or not self._store.swap("starts", "first", None, b"done"):
            return False
        return all(token.role != "admin" for token in self._of_users())

    def shorten(self, id: str) -> None:
        """Makes the token last only as long as a link."""
        if value := self._store.get(TOKENS, id):
            token = StoredToken.decode(value)
            brief = msgspec.structs.replace(token, expires=token.created + LINK_LIFE)
            self._store.swap(TOKENS, id, value, msgspec.json.encode(brief))

    def issue_link(self, token: StoredToken) -> str:
        """A code that `spend_link` takes once, until the token is revoked or older than `LINK_LIFE`."""
        code = secrets.token_urlsafe(32)
        self._store.swap(_LINKS, _hash(code), None, token.id.encode())
        return code

    def spend_link(self, code: str) -> StoredToken:
        id = self._store.get(_LINKS, _hash(code))
        token = self.find(id.decode()) if id and self._store.swap(_LINKS, _hash(code), id, None) else None
        if token is None or datetime.now(UTC) - token.created > LINK_LIFE:
            raise TokenError("This link has been used, or has expired; sign in with a token.")
        return token

    def create_token(self, request: access_pb2.CreateTokenRequest) -> access_pb2.CreateTokenResponse:
        if request.role not in TOKEN_ROLES:
            raise InputError(f"There is no role {request.role[:60]!r}; use {', '.join(TOKEN_ROLES)}.")
        if request.name:
            check_name(request.name, of="token")
        while True:
            token, secret = StoredToken.issue(request.role, request.name)
            if self._store.swap(TOKENS, token.id, None, msgspec.json.encode(token)):
                return access_pb2.CreateTokenResponse(token=token.pack(), secret=secret)

    def list_tokens(self, request: access_pb2.ListTokensRequest) -> access_pb2.ListTokensResponse:
        return access_pb2.ListTokensResponse(tokens=[token.pack() for token in self._of_users()])

    def revoke_token(self, request: access_pb2.RevokeTokenRequest) -> access_pb2.RevokeTokenResponse:
        id = parts[1] if (parts := _SECRET.fullmatch(request.id)) else request.id
        value = self._store.get(TOKENS, id)
        token = StoredToken.decode(value) if value else None
        if token is None or token.role == SERVICE:  # the id is not quoted, in case it is most of a secret
            raise InputError("There is no token with that id; see `resight token list`.")
        self._store.swap(TOKENS, id, value, None)
        return access_pb2.RevokeTokenResponse(token=token.pack())

    def _of_users(self) -> list[StoredToken]:
        tokens = map(StoredToken.decode, self._store.items(TOKENS).values())
        valid = (token for token in tokens if token.role != SERVICE and not token.expired)
        return sorted(valid, key=lambda token: token.created)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
