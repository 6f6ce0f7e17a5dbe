"""How errors cross the wire, so that a client raises what the embedded gallery would."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import grpc

from resight.boxes import from_xywh
from resight.errors import (
    AccessError,
    AmbiguousPictureError,
    BusyError,
    InputError,
    OutageError,
    ResightError,
    TokenError,
    describe_os_error,
)
from resight.results import Subject
from resight.v1.detector_pb2 import DetectResponse
from resight.vocabulary import MAX_PICTURE_BYTES
from resight.wire import pack_box, pack_kind

log = logging.getLogger(__name__)

_call = threading.local()
_OUTAGE = "resight-outage"  # tells an answer from a server that is not there
_SUBJECTS = "resight-subjects-bin"
# A client may refuse more than 8 KiB of trailers, in which a byte of a message can take three.
_MAX_SUBJECTS, _MAX_MESSAGE_BYTES = 150, 2000
_ERRORS = {  # each before its base
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.UNAUTHENTICATED: TokenError,
    grpc.StatusCode.PERMISSION_DENIED: AccessError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: BusyError,
    grpc.StatusCode.UNAVAILABLE: OutageError,
    grpc.StatusCode.FAILED_PRECONDITION: ResightError,
}


def caller_waits() -> bool:
    """Whether the gRPC call that this thread is answering, if any, is still wanted."""
    return not hasattr(_call, "context") or bool(_call.context.is_active())


@contextmanager
def as_status(context: grpc.ServicerContext) -> Iterator[None]:
    _call.context = context
    try:
        yield
    except ResightError as error:
        code = next(code for code, kind in _ERRORS.items() if isinstance(error, kind))
        if isinstance(error, AmbiguousPictureError):
            context.set_trailing_metadata(((_SUBJECTS, _packed(error.subjects[:_MAX_SUBJECTS])),))
        elif code == grpc.StatusCode.UNAVAILABLE:
            context.set_trailing_metadata(((_OUTAGE, ""),))
        context.abort(code, _sendable(str(error)))
    except OSError as error:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, _sendable(describe_os_error(error)))
    except grpc.RpcError:  # the client went away
        raise
    except Exception:
        log.exception("A call failed.")
        raise


@contextmanager
def as_error(address: str, *, encrypted: bool) -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        code, details = error.code(), error.details() or ""
        trailers = {trailer.key: trailer.value for trailer in error.trailing_metadata() or ()}
        if _SUBJECTS in trailers:
            subjects = DetectResponse.FromString(trailers[_SUBJECTS]).subjects
            raise AmbiguousPictureError([*map(Subject.unpack, subjects)], details) from None
        if code == grpc.StatusCode.UNAVAILABLE and _OUTAGE not in trailers:
            remedy = _remedy(details, encrypted=encrypted)
            raise OutageError(f"No Resight server answers at {address}, or it stopped; {remedy}.") from error
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
            raise InputError(f"A request holds at most {MAX_PICTURE_BYTES >> 20} MiB.") from None
        if code in _ERRORS:
            raise _ERRORS[code](details) from None
        passing = code in (grpc.StatusCode.DEADLINE_EXCEEDED, grpc.StatusCode.CANCELLED)
        raise (OutageError if passing else ResightError)(
            f"The server at {address} failed with {code.name}: {details}"
        ) from error


def _packed(subjects: Iterable[Subject]) -> bytes:
    listed = DetectResponse()
    for subject in subjects:
        box = pack_box(from_xywh(subject.box))
        listed.subjects.add(kind=pack_kind(subject.kind), box=box, score=subject.score)
    return listed.SerializeToString()


def _sendable(message: str) -> str:
    """A file's name need not be UTF-8."""
    return message.encode(errors="replace")[:_MAX_MESSAGE_BYTES].decode(errors="ignore")


def _remedy(details: str, *, encrypted: bool) -> str:
    if "Connection refused" in details:
        return "start it with `resight serve`"
    if encrypted:
        return "check RESIGHT_TLS_CA and RESIGHT_TLS_NAME; without TLS, set RESIGHT_ALLOW_PLAINTEXT=1"
    return "if it uses TLS, set RESIGHT_TLS_CA"
