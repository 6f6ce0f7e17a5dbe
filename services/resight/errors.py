"""Failures that a user can act on. Each message is one line that says what would work."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from resight.results import Indexed, Subject


class ResightError(Exception):
    """The request was sound, but a gallery, model, device or server cannot serve it."""


class InputError(ResightError):
    """A file, picture or argument cannot be used as given."""


class OutageError(ResightError):
    """A server is away or catching up, so trying again later may work."""


class BusyError(OutageError):
    """The caller, or all of them together, asked more of a server than it takes."""


class AccessError(ResightError):
    """The caller may not do this."""


class TokenError(AccessError):
    """The caller gave no token, or one that is not known."""


class AmbiguousPictureError(InputError):
    """The query shows several people or vehicles. Search again with the box of one of `subjects`."""

    def __init__(self, subjects: Sequence[Subject], message: str = "") -> None:
        super().__init__(
            message or f"The picture shows {len(subjects)} people or vehicles; choose one by its box."
        )
        self.subjects = list(subjects)


class IndexingError(ResightError):
    """Some recordings could not be indexed. The others were; `results` tells of every one."""

    def __init__(self, results: Sequence[Indexed]) -> None:
        errors = [str(result.error) for result in results if result.error]
        super().__init__(f"{len(errors)} of {len(results)} recordings could not be indexed. {errors[0]}")
        self.results = list(results)


def describe_os_error(error: OSError) -> str:
    return f"{error.filename}: {error.strerror}." if error.filename else str(error)
