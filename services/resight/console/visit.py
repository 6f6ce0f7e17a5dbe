"""One request as a page sees it: who asks, in which time zone, and what they filled in."""

import math
import threading
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starlette.datastructures import FormData, QueryParams, UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse

from resight.access.gate import Caller, Gate
from resight.console.rendering import TEMPLATES
from resight.console.sealing import KEY_HEADER, is_sealed, unseal
from resight.errors import InputError
from resight.interface import Resight
from resight.times import parse_time


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.gate: Gate = request.app.state.gate
        self.stopping: threading.Event = request.app.state.stopping
        self.fields: FormData | QueryParams = request.query_params
        self.origin = request.client.host if request.client else ""
        self.cookie = f"resight-{request.url.port or 'token'}"  # a host's ports share their cookies
        self.key = request.headers.get(KEY_HEADER, "")
        self.caller = Caller("", "", origin=self.origin)  # who may do nothing, until admitted

    def admit(self, operation: str | None = None) -> None:
        secret = unseal(self.request.cookies.get(self.cookie, ""), self.key)
        self.caller = self.gate.caller(secret, origin=self.origin)
        if operation:
            self.gate.check(self.caller, operation)

    @property
    def wants_page(self) -> bool:
        return "text/html" in self.request.headers.get("accept", "")

    @property
    def lacks_key(self) -> bool:
        """As when a browser opens an address by itself, and no script has run yet."""
        return not self.key and is_sealed(self.request.cookies.get(self.cookie, ""))

    @property
    def gallery(self) -> Resight:
        return Resight(self.gate.backend_for(self.caller))

    @cached_property
    def zone(self) -> ZoneInfo:
        """The browser's, which its script names."""
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            if "/" in (name := self.request.cookies.get("zone", "")):
                return ZoneInfo(name)
        return ZoneInfo("UTC")

    def texts(self, name: str) -> list[str]:
        return [each for each in self.fields.getlist(name) if isinstance(each, str) and each]

    def text(self, name: str) -> str:
        return next(reversed(self.texts(name)), "")

    def number(self, name: str) -> float | None:
        if not (text := self.text(name)):
            return None
        with suppress(ValueError):
            if math.isfinite(value := float(text)):
                return value
        raise InputError(f"{text[:60]!r} is not a number.")

    def time(self, name: str) -> datetime | None:
        """In the visitor's zone."""
        text = self.text(name)
        return parse_time(f"{text} {self.zone.key}") if text else None

    def file(self, name: str) -> bytes:
        upload = self.fields.get(name)
        return upload.file.read() if isinstance(upload, UploadFile) else b""

    def reason(self) -> str:
        if not (reason := self.text("reason").strip()):
            raise InputError("Give a reason, for the audit trail.")
        return reason

    def html(self, template: str, **values: object) -> str:
        shared = {"caller": self.caller, "zone": self.zone, "path": self.request.url.path}
        return TEMPLATES.get_template(f"{template}.html").render(shared | values)

    def page(self, template: str, status: int = 200, **values: object) -> HTMLResponse:
        return HTMLResponse(self.html(template, **values), status)

    def notice(self, text: str) -> PlainTextResponse:
        """What the page shows briefly after a change."""
        return PlainTextResponse(text)
