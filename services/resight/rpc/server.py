"""A backend behind gRPC, with the standard health and reflection services."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from resight.backend import Backend
from resight.errors import InputError, ResightError
from resight.rpc.status import MESSAGE_LIMIT, as_status
from resight.v1 import detector_pb2_grpc, embedder_pb2_grpc, ingest_pb2_grpc, matcher_pb2_grpc

SERVICES = tuple(f"resight.v1.{name}Service" for name in ("Ingest", "Detector", "Embedder", "Matcher"))

_WORKERS = 32
_MAX_CALLS = 256  # more are refused at once, with RESOURCE_EXHAUSTED
_GRACE_SECONDS = 2


@contextmanager
def serving(backend: Backend, address: str) -> Iterator[str]:
    """Serves until the block ends. Yields the address, with the port filled in if 0 was asked for."""
    parts = re.fullmatch(r"(.+):(\d{1,5})", address)
    if not parts or int(parts[2]) > 65535:
        raise InputError(f"{address!r} is not HOST:PORT, as in 127.0.0.1:50051.")
    # By default gRPC lets a second server share a port, and each would get some of the calls.
    options = [MESSAGE_LIMIT, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(_WORKERS), options=options, maximum_concurrent_rpcs=_MAX_CALLS)
    methods: Any = SimpleNamespace(
        Upload=_single(lambda requests: backend.upload(request.event for request in requests)),
        Detect=_single(backend.detect),
        Embed=_single(backend.embed),
        Search=_single(backend.search),
        ListSightings=_stream(backend.list_sightings),
        ListRecordings=_single(backend.list_recordings),
    )
    ingest_pb2_grpc.add_IngestServiceServicer_to_server(methods, server)
    detector_pb2_grpc.add_DetectorServiceServicer_to_server(methods, server)
    embedder_pb2_grpc.add_EmbedderServiceServicer_to_server(methods, server)
    matcher_pb2_grpc.add_MatcherServiceServicer_to_server(methods, server)
    checks = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for service in SERVICES:
        checks.set(service, health_pb2.HealthCheckResponse.SERVING)
    reflection.enable_server_reflection([*SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    try:
        port = server.add_insecure_port(address)
    except RuntimeError:
        raise ResightError(f"Cannot listen on {address}: it is in use, or not this machine's.") from None
    server.start()
    try:
        yield f"{parts[1]}:{port}"
    finally:
        checks.enter_graceful_shutdown()
        server.stop(_GRACE_SECONDS).wait()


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
