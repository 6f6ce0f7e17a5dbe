"""How errors cross the wire, so that a client raises what the embedded gallery would."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from resight.boxes import from_xywh
from resight.errors import AmbiguousPictureError, InputError, OutageError, ResightError, describe_os_error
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


def caller_waits() -> bool:
    """Whether the call that this thread is answering is still wanted."""
    return bool(_call.context.is_active())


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
def as_error(address: str) -> Iterator[None]:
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
        if code == grpc.StatusCode.INVALID_ARGUMENT:
            raise InputError(details) from None
        if code == grpc.StatusCode.FAILED_PRECONDITION:
            raise ResightError(details) from None
        if code == grpc.StatusCode.UNAVAILABLE:
            raise OutageError(
                f"No Resight server answers at {address}, or it stopped; start it with `resight serve`."
            ) from error
        passing = code in (
            grpc.StatusCode.DEADLINE_EXCEEDED,
            grpc.StatusCode.RESOURCE_EXHAUSTED,
            grpc.StatusCode.CANCELLED,
        )
        raise (OutageError if passing else ResightError)(
            f"The server at {address} failed with {code.name}: {details}"
        ) from error
