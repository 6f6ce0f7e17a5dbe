"""TensorRT signals a failure by returning None or False, and tells only its logger why."""

import functools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any

from resight.errors import ResightError

log = logging.getLogger(__name__)

# One logger serves every thread, and each call wants its own errors.
_collected: ContextVar[list[str] | None] = ContextVar("collected", default=None)


def one_line(message: str) -> str:
    return " ".join(message.split())


@functools.cache  # TensorRT keeps the first logger that it is given for the whole process
def logger_for(trt: ModuleType) -> Any:
    class Logger(trt.ILogger):  # type: ignore[name-defined, misc]
        def log(self, severity: Any, message: str) -> None:
            errors = _collected.get()
            if severity <= trt.ILogger.ERROR and errors is not None:
                errors.append(one_line(message))
                log.debug("%s", message)
            else:
                log.log(logging.WARNING if severity <= trt.ILogger.WARNING else logging.DEBUG, "%s", message)

    return Logger()


@contextmanager
def collecting_errors() -> Iterator[list[str]]:
    """Keeps this thread's TensorRT errors off the terminal, for a caller that reports the failure itself."""
    errors: list[str] = []
    token = _collected.set(errors)
    try:
        yield errors
    finally:
        _collected.reset(token)


def checked(call: Callable[..., Any], *arguments: object, action: str, advice: str) -> Any:
    """Returns what a TensorRT method returns, or raises its failure."""
    with collecting_errors() as errors:
        result = call(*arguments)
    if result is None or result is False:
        reason = errors[0] if errors else "it gave no reason"  # later errors follow from the first
        raise ResightError(f"TensorRT cannot {action} ({reason}); {advice}.")
    return result
