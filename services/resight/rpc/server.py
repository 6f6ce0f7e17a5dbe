"""A gate behind gRPC, with the standard health and reflection services. Only health needs no token."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import unquote

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from resight.access.gate import Caller, Gate
from resight.errors import InputError, ResightError
from resight.names import host_and_port
from resight.rpc.methods import METHODS, SERVICES, Method
from resight.rpc.status import MESSAGE_LIMIT, as_status
from resight.rpc.transport import Transport

# Each has a thread, so matchers that ask each other never queue. More are refused, with RESOURCE_EXHAUSTED.
_MAX_CALLS = 256
_GRACE_SECONDS = 2


@contextmanager
def serving(
    gate: Gate, address: str, transport: Transport | None = None, services: Sequence[str] = SERVICES
) -> Iterator[str]:
    """Serves until the block ends. Yields the address, with the port filled in if 0 was asked for."""
    host, _ = host_and_port(address)
    # By default gRPC lets a second server share a port, and each would get some of the calls.
    options = [MESSAGE_LIMIT, ("grpc.so_reuseport", 0)]
    server = grpc.server(ThreadPoolExecutor(_MAX_CALLS), options=options, maximum_concurrent_rpcs=_MAX_CALLS)
    checks = health.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    for service in services:
        handlers = {m.name: _handler(gate, name, m) for name, m in METHODS.items() if m.service == service}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])
        checks.set(service, health_pb2.HealthCheckResponse.SERVING)
    add_reflection: Any = reflection_pb2_grpc.add_ServerReflectionServicer_to_server  # it has no types
    add_reflection(_Reflection(gate, services), server)
    try:
        port = (transport or Transport()).listen(server, address)
    except RuntimeError:
        raise ResightError(f"Cannot listen on {address}: it is in use, or not this machine's.") from None
    server.start()
    try:
        yield f"{host}:{port}"
    finally:
        checks.enter_graceful_shutdown()
        server.stop(_GRACE_SECONDS).wait()


def _caller(gate: Gate, context: grpc.ServicerContext) -> Caller:
    scheme, _, secret = str(dict(context.invocation_metadata()).get("authorization", "")).partition(" ")
    host = unquote(context.peer()).partition(":")[2].rpartition(":")[0]  # from ipv4:HOST:PORT
    return gate.caller(secret.strip() if scheme.lower() == "bearer" else None, origin=host)


def _handler(gate: Gate, operation: str, method: Method) -> grpc.RpcMethodHandler[Any, Any]:
    """Takes even a single request as a stream, so as to refuse a stranger before waiting for it."""

    def call(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        admitted = partial(gate.call, _caller(gate, context), operation)
        if operation == "upload":
            return admitted(request.event for request in requests)
        if (request := next(requests, None)) is None:
            raise InputError("The call has no request.")
        return admitted(request)

    def single(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        with as_status(context):
            return call(requests, context)

    def stream(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        with as_status(context):
            yield from call(requests, context)

    codecs = method.request.FromString, method.response.SerializeToString
    if method.gives_stream:
        return grpc.stream_stream_rpc_method_handler(stream, *codecs)
    return grpc.stream_unary_rpc_method_handler(single, *codecs)


class _Reflection(reflection.ReflectionServicer):
    def __init__(self, gate: Gate, services: Sequence[str]) -> None:
        super().__init__([*services, health.SERVICE_NAME, reflection.SERVICE_NAME])
        self._gate = gate

    def ServerReflectionInfo(self, request_iterator: Any, context: Any) -> Any:
        def admitted() -> Iterator[Any]:
            for request in request_iterator:
                # grpcurl asks for this much before it can check health.
                if not request.file_containing_symbol.startswith(health.SERVICE_NAME):
                    with as_status(context):
                        _caller(self._gate, context)
                yield request

        return super().ServerReflectionInfo(admitted(), context)
