"""How errors cross the wire, so that a client raises what the embedded gallery would."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from resight.boxes import from_xywh
from resight.errors import (
    AccessError,
    AmbiguousPictureError,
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

MESSAGE_LIMIT = ("grpc.max_receive_message_length", MAX_PICTURE_BYTES + (1 << 20))

_call = threading.local()
_OUTAGE = "resight-outage"  # tells an answer from a server that is not there
_SUBJECTS = "resight-subjects-bin"
_MAX_SUBJECTS = 150  # gRPC may refuse more than 8 KiB of trailers
_ERRORS = {
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.UNAUTHENTICATED: TokenError,
    grpc.StatusCode.PERMISSION_DENIED: AccessError,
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
    except AmbiguousPictureError as error:
        listed = DetectResponse()
        for subject in error.subjects[:_MAX_SUBJECTS]:
            box = pack_box(from_xywh(subject.box))
            listed.subjects.add(kind=pack_kind(subject.kind), box=box, score=subject.score)
        context.set_trailing_metadata(((_SUBJECTS, listed.SerializeToString()),))
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except InputError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
    except TokenError as error:
        context.abort(grpc.StatusCode.UNAUTHENTICATED, str(error))
    except AccessError as error:
        context.abort(grpc.StatusCode.PERMISSION_DENIED, str(error))
    except OutageError as error:
        context.set_trailing_metadata(((_OUTAGE, ""),))
        context.abort(grpc.StatusCode.UNAVAILABLE, str(error))
    except ResightError as error:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
    except OSError as error:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, describe_os_error(error))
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
        for trailer in error.trailing_metadata() or ():
            if trailer.key == _OUTAGE:
                raise OutageError(details) from None
            if trailer.key == _SUBJECTS:
                subjects = DetectResponse.FromString(trailer.value).subjects
                raise AmbiguousPictureError([Subject.unpack(subject) for subject in subjects]) from None
        if code in _ERRORS:
            raise _ERRORS[code](details) from None
        if code == grpc.StatusCode.UNAVAILABLE:
            if "Connection refused" in details:
                remedy = "start it with `resight serve`"
            elif encrypted:
                remedy = (
                    "check RESIGHT_TLS_CA and RESIGHT_TLS_NAME; without TLS, set RESIGHT_ALLOW_PLAINTEXT=1"
                )
            else:
                remedy = "if it uses TLS, set RESIGHT_TLS_CA"
            raise OutageError(f"No Resight server answers at {address}, or it stopped; {remedy}.") from error
        passing = code in (
            grpc.StatusCode.DEADLINE_EXCEEDED,
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            grpc.StatusCode.CANCELLED,
        )
        raise (OutageError if passing else ResightError)(
            f"The server at {address} failed with {code.name}: {details}"
        ) from error
