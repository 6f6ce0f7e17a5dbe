"""Values by section and key."""

from typing import Protocol


class Store(Protocol):
    def items(self, section: str) -> dict[str, bytes]: ...

    def get(self, section: str, key: str) -> bytes | None: ...

    def put(self, section: str, key: str, value: bytes) -> None: ...

    def swap(self, section: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        """Changes the value only if it is still `old`. None stands for no value."""

    def now(self) -> float:
        """Seconds since 1970, by the one clock that all of the store's users share."""
