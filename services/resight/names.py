"""Names of cameras and recordings: any script, but nothing that would steer a terminal."""

import re

from resight.errors import InputError

MAX_NAME_LENGTH = 255
MAX_REASON_LENGTH = 1000
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")  # surrogates stand for bytes that are no text


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("_", text)


def check_name(name: str, *, of: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH or _UNPRINTABLE.search(name):
        raise InputError(
            f"{name[:60]!r} cannot name a {of}; use 1 to {MAX_NAME_LENGTH} printable characters."
        )


def check_reason(reason: str) -> str:
    if len(reason) > MAX_REASON_LENGTH or _UNPRINTABLE.search(re.sub(r"[\t\r\n]", " ", reason)):
        raise InputError(f"A reason is up to {MAX_REASON_LENGTH} printable characters and line breaks.")
    return reason


def host_and_port(address: str) -> tuple[str, int]:
    parts = re.fullmatch(r"([^/]+):([0-9]{1,5})", address)
    if not parts or int(parts[2]) > 65535 or _UNPRINTABLE.search(address):
        raise InputError(f"{address!r} is not HOST:PORT, as in 127.0.0.1:50051.")
    return parts[1], int(parts[2])
