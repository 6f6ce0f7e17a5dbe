"""A backend behind gRPC, with the standard health and reflection services."""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from resight.backend import Backend
from resight.errors import ResightError
from resight.names import host_and_port
from resight.rpc.status import MESSAGE_LIMIT, as_status
from resight.v1 import detector_pb2_grpc, embedder_pb2_grpc, ingest_pb2_grpc, matcher_pb2_grpc, shard_pb2_grpc

_ADDERS: dict[str, Callable[[Any, grpc.Server], None]] = {
    "resight.v1.IngestService": ingest_pb2_grpc.add_IngestServiceServicer_to_server,
    "resight.v1.DetectorService": detector_pb2_grpc.add_DetectorServiceServicer_to_server,
    "resight.v1.EmbedderService": embedder_pb2_grpc.add_EmbedderServiceServicer_to_server,
    "resight.v1.MatcherService": matcher_pb2_grpc.add_MatcherServiceServicer_to_server,
    "resight.v1.ShardService": shard_pb2_grpc.add_ShardServiceServicer_to_server,
}
*SERVICES, SHARD_SERVICE = _ADDERS

# Each has a thread, so matchers that ask each other never queue. More are refused, with RESOURCE_EXHAUSTED.
_MAX_CALLS = 256
_GRACE_SECONDS = 2


@contextmanager
def serving(backend: Backend, address: str, services: Sequence[str] = SERVICES) -> Iterator[str]:
    """Serves until the block ends. Yields the address, with the port filled in if 0 was asked for."""
    host, _ = host_and_port(address)
    # By default gRPC lets a second server share a port, and each would get some of the calls.
    options = [MESSAGE_LIMIT, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(_MAX_CALLS), options=options, maximum_concurrent_rpcs=_MAX_CALLS)
    methods: Any = _Methods(backend)
    for service in services:
        _ADDERS[service](methods, server)
    checks = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for service in services:
        checks.set(service, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([*services, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise ResightError(f"Cannot listen on {address}: it is in use, or not this machine's.") from None
    server.start()
    try:
        yield f"{host}:{port}"
    finally:
        checks.enter_graceful_shutdown()
        server.stop(_GRACE_SECONDS).wait()


class _Methods:
    """The call `ListCameras` is the backend's `list_cameras`, and so on."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __getattr__(self, call: str) -> Callable[[Any, grpc.ServicerContext], Any]:
        method = getattr(self._backend, re.sub(r"\B(?=[A-Z])", "_", call).lower())
        if call == "Upload":
            return _single(lambda requests: method(request.event for request in requests))
        return _stream(method) if call in ("ListSightings", "ReadSightings", "Reembed") else _single(method)


def _single(method: Callable[[Any], Any]) -> Callable[[Any, grpc.ServicerContext], Any]:
    def handle(request: Any, context: grpc.ServicerContext) -> Any:
        with as_status(context):
            return method(request)

    return handle


def _stream(method: Callable[[Any], Iterator[Any]]) -> Callable[[Any, grpc.ServicerContext], Iterator[Any]]:
    def handle(request: Any, context: grpc.ServicerContext) -> Iterator[Any]:
        with as_status(context):
            yield from method(request)

    return handle
