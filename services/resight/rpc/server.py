"""A gate behind gRPC, with the standard health and reflection services. Only health needs no token."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2_grpc

from resight.access.gate import Caller, Gate
from resight.access.limits import MAX_OPEN, MAX_OPEN_EACH
from resight.errors import InputError, ResightError
from resight.names import host_and_port
from resight.rpc.methods import METHODS, SERVICES, Method
from resight.rpc.status import as_status
from resight.rpc.transport import Transport, keepalive
from resight.vocabulary import MAX_PICTURE_BYTES

# Each open call has a thread, so matchers that ask each other never queue. The rest refuse, and tell health.
_THREADS = MAX_OPEN + 16
_MAX_QUEUED = 4096  # for a thread; gRPC itself refuses more
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_PICTURE_BYTES + (1 << 20)),
    ("grpc.max_concurrent_streams", 2 * MAX_OPEN_EACH),  # one connection's flood waits at its own end
    ("grpc.http.overload_protection", 0),  # or a new connection's first burst is reset, as if by an outage
    ("grpc.so_reuseport", 0),  # or a second server could share the port, and get some of the calls
    ("grpc.http2.min_ping_interval_without_data_ms", 1000),  # or it hangs up on a caller's keepalive
]
_GRACE_SECONDS = 2


@contextmanager
def serving(
    gate: Gate, address: str, transport: Transport | None = None, services: Sequence[str] = SERVICES
) -> Iterator[str]:
    """Serves until the block ends. Yields the address, with the port filled in if 0 was asked for."""
    host, _ = host_and_port(address)
    server = grpc.server(
        ThreadPoolExecutor(_THREADS),
        options=[*_OPTIONS, *keepalive()],
        maximum_concurrent_rpcs=_THREADS + _MAX_QUEUED,
    )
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


def _origin(context: grpc.ServicerContext) -> str:
    return unquote(context.peer()).partition(":")[2].rpartition(":")[0]  # from ipv4:HOST:PORT


def _caller(gate: Gate, context: grpc.ServicerContext) -> Caller:
    scheme, _, secret = str(dict(context.invocation_metadata()).get("authorization", "")).partition(" ")
    return gate.caller(secret.strip() if scheme.lower() == "bearer" else None, origin=_origin(context))


def _handler(gate: Gate, operation: str, method: Method) -> grpc.RpcMethodHandler[Any, Any]:
    """Takes even a single request as a stream, so as to refuse a stranger before waiting for it."""

    @contextmanager
    def answering(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        with as_status(context):
            caller = _caller(gate, context)
            gate.check(caller, operation)
            with gate.attending(caller):
                request = (each.event for each in requests) if operation == "upload" else next(requests, None)
                if request is None:
                    raise InputError("The call has no request.")
                yield gate.call(caller, operation, request)

    def single(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        with answering(requests, context) as response:
            return response

    def stream(requests: Iterator[Any], context: grpc.ServicerContext) -> Iterator[Any]:
        with answering(requests, context) as responses:
            yield from responses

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
                    _caller(self._gate, context)
                yield request

        with as_status(context), self._gate.attending(Caller("", "", origin=_origin(context))):
            yield from super().ServerReflectionInfo(admitted(), context)
