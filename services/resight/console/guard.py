"""Keeps other sites from using a visitor's browser against the console."""

import ipaddress
from collections.abc import Set
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",  # or an erased picture would stay on the visitor's disk
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, names: Set[str]) -> None:
        self.app, self._names = app, names | {"localhost"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers, app = Headers(scope=scope), self.app
        if not self._is_own(headers.get("host", "")):
            app = PlainTextResponse("The console does not go by this name; give it to --console-hosts.", 421)
        elif _is_foreign(scope["method"], headers):
            app = PlainTextResponse("The console takes requests only from its own pages.", 403)
        await app(scope, receive, send_with_policy)

    def _is_own(self, host: str) -> bool:
        """A stranger can point a name of theirs at this server, but an address cannot be rebound."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _is_foreign(method: str, headers: Headers) -> bool:
    """Browsers send Sec-Fetch-Site only to HTTPS and loopback, but Origin with every POST."""
    site = headers.get("sec-fetch-site")
    if method in ("GET", "HEAD"):
        return site in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"
    if site:
        return site != "same-origin"
    return headers.get("origin", "").partition("://")[2] != headers["host"]
