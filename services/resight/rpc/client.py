"""A gallery behind a server."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from copy import copy
from functools import partial
from typing import Any, Self

from resight.arguments import PathLike
from resight.errors import InputError, ResightError
from resight.interface import Resight
from resight.rpc.methods import METHODS
from resight.rpc.status import as_error
from resight.rpc.transport import Transport
from resight.v1.ingest_pb2 import UploadRequest, UploadResponse
from resight.v1.topics_pb2 import FrameEvent
from resight.vocabulary import DEFAULT_ADDRESS

_WHEN_BUSY = {  # so that a quick loop is slowed down, and does not fail
    "retryableStatusCodes": ["RESOURCE_EXHAUSTED"],
    "maxAttempts": 4,
    "initialBackoff": "0.5s",
    "maxBackoff": "2s",
    "backoffMultiplier": 2,
}
_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.service_config", json.dumps({"methodConfig": [{"name": [{}], "retryPolicy": _WHEN_BUSY}]})),
    ("grpc.max_receive_message_length", -1),  # a list of recordings or watches grows with the site
    ("grpc.enable_http_proxy", 0),  # pictures go to the named server, not to a proxy that is set for the web
    ("grpc.max_reconnect_backoff_ms", 1000),  # by default, a restarted server may be shunned for two minutes
]
_SLOW_SECONDS = {  # they read or rewrite whole shards
    "count_embedded": 60,
    **dict.fromkeys(("learn_travel_times", "erase", "erase_here", "set_retention"), 3600),
}


class Client(Resight):
    """Talks to a server at HOST:PORT. The timeout spares streams, and calls that read a whole gallery.

    The token and the last three default to their variables: RESIGHT_TOKEN, RESIGHT_TLS_CA and so on.
    """

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        token: str | None = None,
        timeout_seconds: float = 60,
        tls_ca: PathLike | None = None,
        tls_name: str | None = None,
        allow_plaintext: bool = False,
    ) -> None:
        transport = Transport.from_environment(
            tls_ca=tls_ca, tls_name=tls_name, allow_plaintext=allow_plaintext
        )
        token = (os.environ.get("RESIGHT_TOKEN", "") if token is None else token).strip()
        if not re.fullmatch(r"[!-~]{0,200}", token):  # gRPC's own complaint would quote it
            raise InputError("A token is one word, as `resight token create` prints it.")
        super().__init__(RemoteBackend(address, token, transport, timeout_seconds))


class RemoteBackend:
    """Has a method for each of the contract's calls."""

    def __init__(self, address: str, token: str, transport: Transport, timeout_seconds: float) -> None:
        self._address, self._timeout = address, timeout_seconds
        self._channel, self._encrypted = transport.channel(address, _OPTIONS), transport.encrypts_to(address)
        self._headers = (("authorization", f"Bearer {token}"),) if token else ()

    def __getattr__(self, operation: str) -> Any:
        if operation not in METHODS:
            raise AttributeError(operation)
        return partial(self._stream if METHODS[operation].gives_stream else self._single, operation)

    def upload(self, events: Iterator[FrameEvent]) -> UploadResponse:
        failures: list[Exception] = []

        def requests() -> Iterator[UploadRequest]:
            try:
                yield from (UploadRequest(event=event) for event in events)
            except Exception as error:  # noqa: BLE001 - gRPC would log it, and raise one that does not say why
                failures.append(error)

        try:
            with self._errors():
                response: UploadResponse = self._start("upload", self._channel.stream_unary, requests())
        except ResightError as refusal:
            failures.append(refusal)
        if failures:
            raise failures[0]
        return response

    def shard(self, name: str, timeout_seconds: float) -> Self:
        """On the same connection."""
        shard = copy(self)
        shard._address, shard._timeout = f"{self._address} (the shard {name})", timeout_seconds
        return shard

    def close(self) -> None:
        self._channel.close()

    def _single(self, operation: str, request: Any) -> Any:
        with self._errors():
            timeout = _SLOW_SECONDS.get(operation, self._timeout)
            return self._start(operation, self._channel.unary_unary, request, timeout)

    def _stream(self, operation: str, request: Any) -> Iterator[Any]:
        with self._errors():
            call = self._start(operation, self._channel.unary_stream, request)
            try:
                yield from call
            finally:
                call.cancel()

    def _start(self, operation: str, shape: Any, request: Any, timeout_seconds: float | None = None) -> Any:
        method = METHODS[operation]
        stub = shape(
            f"/{method.service}/{method.name}", method.request.SerializeToString, method.response.FromString
        )
        return stub(request, timeout_seconds, self._headers)

    def _errors(self) -> AbstractContextManager[None]:
        return as_error(self._address, encrypted=self._encrypted)
