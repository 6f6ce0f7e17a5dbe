"""Names of cameras and recordings: any script, but nothing that would steer a terminal."""

import re

from resight.errors import InputError

MAX_NAME_LENGTH = 255
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # surrogates stand for bytes that are no text


def printable(file_name: str) -> str:
    return _UNPRINTABLE.sub("_", file_name)


def check_name(name: str, *, of: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or _UNPRINTABLE.search(name):
        raise InputError(
            f"{name[:60]!r} cannot name a {of}; use 1 to {MAX_NAME_LENGTH} printable characters."
        )


def host_and_port(address: str) -> tuple[str, int]:
    parts = re.fullmatch(r"(.+):(\d{1,5})", address)
    if not parts or int(parts[2]) > 65535:
        raise InputError(f"{address!r} is not HOST:PORT, as in 127.0.0.1:50051.")
    return parts[1], int(parts[2])
