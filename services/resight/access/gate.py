"""The one way to a backend, for gRPC, for pages and for a user of the folder alike.

caller = gate.caller(secret, origin=address)   # or TokenError
gate.check(caller, operation)                  # before the request is read; or AccessError, or BusyError
with gate.attending(caller):                   # or BusyError
    Resight(gate.backend_for(caller))          # each call is allowed and audited, or AccessError
"""

import logging
import os
import pwd
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self

from resight.access import limits
from resight.access.rules import RULES, SERVICE, Details
from resight.access.store import AccessFile, AccessStore
from resight.access.tokens import Tokens
from resight.access.trail import Entry, Trail
from resight.backend import Backend, GalleryBackend
from resight.errors import AccessError, BusyError, TokenError
from resight.names import check_reason, printable
from resight.registry.state_file import ReadOnlyError
from resight.v1.access_pb2 import CreateTokenRequest
from resight.vocabulary import TOKEN_ROLES

log = logging.getLogger(__name__)

_RECHECK_SECONDS = 1.0  # how long a stream may outlast its token
_MAX_DETAIL_LENGTH = 4096


@dataclass(frozen=True)
class Caller:
    who: str
    role: str
    token_id: str = ""  # none for a local user
    origin: str = "local"

    @classmethod
    def local(cls) -> Self:
        """Whoever can open the store needs no token. Named by the system, as anyone can set $USER."""
        try:
            return cls(printable(pwd.getpwuid(os.getuid()).pw_name), "admin")
        except KeyError:  # as in many containers
            return cls(f"uid {os.getuid()}", "admin")

    def may(self, operation: str) -> bool:
        return operation in RULES and self.role in RULES[operation].roles


class Gate:
    def __init__(self, backend: GalleryBackend | None, tokens: Tokens, trail: Trail) -> None:
        """Without a backend, it answers only for tokens and the trail."""
        self._backend, self._tokens, self._trail = backend, tokens, trail
        self._open = limits.OpenCalls()
        self._calls = limits.Allowance(per_second=limits.CALLS_PER_SECOND, at_once=limits.CALLS_AT_ONCE)
        self._refusals = limits.Allowance(
            per_second=limits.REFUSALS_PER_SECOND, at_once=limits.REFUSALS_AT_ONCE
        )

    @classmethod
    def over(cls, backend: GalleryBackend | None, store: AccessStore | Path) -> Self:
        store = AccessFile(store) if isinstance(store, Path) else store
        return cls(backend, Tokens(store), Trail(store))

    def caller(self, secret: str | None, *, origin: str) -> Caller:
        token = self._tokens.verify(secret)
        return Caller(token.name, token.role, token.id, origin)

    def backend_for(self, caller: Caller) -> Backend:
        """Closing it closes the gate's own backend."""
        return _Admitted(partial(self.call, caller), self._backend)

    def first_admin_token(self) -> str | None:
        """A secret to show on the first start, unless there is an admin already. After that, None."""
        if not self._tokens.claim_first_start():
            return None
        request = CreateTokenRequest(role="admin", name="first start", reason="The server's first start.")
        made = self.backend_for(Caller.local()).create_token(request)
        self._tokens.shorten(made.token.id)  # logs are kept for long, and read by many
        return made.secret

    def link_code(self, secret: str) -> str:
        return self._tokens.issue_link(self._tokens.verify(secret))

    def redeem_link(self, code: str, *, origin: str) -> str:
        """A new secret in the same role, so that the link holds nothing that works twice."""
        token = self._tokens.spend_link(code)
        request = CreateTokenRequest(
            role=token.role, name="first sign-in", reason="The sign-in link was used."
        )
        return self.backend_for(Caller(token.name, token.role, token.id, origin)).create_token(request).secret

    def check(self, caller: Caller, operation: str) -> None:
        """Once for each request that a server receives. Uploads go at the pace of indexing anyway."""
        if caller.role != SERVICE and operation != "upload" and not self._calls.spend(caller.token_id):
            raise BusyError(f"A token may make {limits.CALLS_PER_SECOND} calls a second; slow down.")
        self._check_role(caller, operation)

    def attending(self, caller: Caller) -> AbstractContextManager[None]:
        """Around the reading and answering of a request. Those with no token are told apart by address."""
        return self._open.counting(caller.token_id or caller.origin, of_service=caller.role == SERVICE)

    def call(self, caller: Caller, operation: str, request: Any) -> Any:
        """The backend's method of that name, under its rule. A request or a response may be a stream."""
        self._check_role(caller, operation)
        method = next(
            getattr(each, operation)
            for each in (self._tokens, self._trail, self._backend)
            if hasattr(each, operation)
        )
        if caller.role == SERVICE:
            return method(request)
        rule, reason = RULES[operation], check_reason(getattr(request, "reason", ""))
        if hasattr(request, "made_by"):  # whatever the caller put there
            request.made_by = caller.who or f"token {caller.token_id}"

        def released(response: Any) -> Any:
            if rule.after:
                self._record(caller, operation, rule.after(request, response), reason)
            return response

        def streamed(responses: Iterator[Any]) -> Iterator[Any]:
            first = list(islice(responses, 1))
            released(first[0] if first else None)
            yield from self._while_valid(caller, chain(first, responses))

        if rule.before:
            self._record(caller, operation, rule.before(request), reason)
        answer = method(self._while_valid(caller, request) if isinstance(request, Iterator) else request)
        return streamed(answer) if isinstance(answer, Iterator) else released(answer)

    def _check_role(self, caller: Caller, operation: str) -> None:
        if not caller.may(operation):
            if self._refusals.spend(caller.token_id):
                self._record(caller, operation, {}, allowed=False)
            raise AccessError(_refusal(caller, operation))

    def _while_valid[T](self, caller: Caller, stream: Iterable[T]) -> Iterator[T]:
        checked = time.monotonic()
        for item in stream:
            if caller.token_id and time.monotonic() - checked >= _RECHECK_SECONDS:
                if not self._tokens.find(caller.token_id):
                    raise TokenError("The token has been revoked.")
                checked = time.monotonic()
            yield item

    def _record(
        self, caller: Caller, operation: str, details: Details, reason: str = "", *, allowed: bool = True
    ) -> None:
        entry = Entry(
            time=datetime.now(UTC),
            **vars(caller),
            operation=operation,
            allowed=allowed,
            reason=reason,
            details={name: value[:_MAX_DETAIL_LENGTH] for name, value in details.items() if value},
        )
        try:
            self._trail.record(entry)
        except ReadOnlyError as error:
            if caller.token_id:
                raise
            log.warning("%s So this is not audited.", error)  # its files are open to this user anyway


class _Admitted:
    def __init__(self, call: Callable[[str, Any], Any], backend: GalleryBackend | None) -> None:
        self._call, self._backend = call, backend

    def __getattr__(self, operation: str) -> Any:
        if operation not in RULES:
            raise AttributeError(f"{operation!r} has no rule in resight.access.rules")
        return partial(self._call, operation)

    def close(self) -> None:
        if self._backend:
            self._backend.close()


def _refusal(caller: Caller, operation: str) -> str:
    roles = [role for role in TOKEN_ROLES if Caller("", role).may(operation)]
    remedy = f"use a token whose role is {' or '.join(roles)}" if roles else "no user's token may"
    return f"The role {caller.role} may not call {operation}; {remedy}."
