"""A camera's URL as people paste it, with a password that may or may not be percent-encoded."""

import re
from urllib.parse import quote, unquote

from resight.errors import InputError
from resight.names import printable

# The last @ ends the password, so an @ in the path must be written %40.
_URL = re.compile(
    r"(?P<scheme>rtsps?|https?)://(?:(?P<login>.*)@)?"
    r"(?P<host>(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?)(?P<path>[/?][^@]*)?",
    re.IGNORECASE,
)
_HOLDS_A_PATH = re.compile(r"^[^:/?@]*(:\d+)?[/?]|[/?].*=")
_MAX_LENGTH = 900  # FFmpeg cuts longer ones short


class CameraAddress:
    """Only `origin` may be shown: many cameras take their password in the path or the query."""

    def __init__(self, url: str) -> None:
        url = url.strip()
        if len(url) > _MAX_LENGTH or printable(url) != url or not (parts := _URL.fullmatch(url)):
            raise InputError(
                "A camera's URL looks like rtsp://user:password@host:554/path, or http://host/path for MJPEG."
            )
        if _HOLDS_A_PATH.search(parts["login"] or ""):  # its host would be the end of a password
            raise InputError(
                "It is not clear where this URL's host is. Write an @ after the host as %40, and a / or ? in "
                "the password as %2F or %3F."
            )
        self.scheme = parts["scheme"].lower()
        self.origin = f"{self.scheme}://{parts['host']}"
        rest, login = parts["host"] + (parts["path"] or "").replace(" ", "%20"), parts["login"] or ""
        logins = [f"{quote(reading, safe=':')}@" if reading else "" for reading in (unquote(login), login)]
        # Whether %41 is one character or three, only the camera knows.
        self.readings = list(dict.fromkeys(f"{self.scheme}://{each}{rest}" for each in logins))
