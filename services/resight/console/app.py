"""Each of the console's addresses, and the operation that its visitor must be allowed."""

import inspect
import threading
from collections.abc import Awaitable, Callable, Set
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from resight.access.gate import Gate
from resight.console.guard import Guard
from resight.console.pages import (
    alerts,
    audit,
    cameras,
    erasing,
    masks,
    search,
    sign_in,
    tokens,
    upload,
    watchlist,
)
from resight.console.rendering import worded
from resight.console.visit import Visit
from resight.errors import AccessError, BusyError, InputError, OutageError, ResightError, TokenError
from resight.vocabulary import MAX_PICTURE_BYTES, MAX_REJECTED

_FORM_BYTES = 64 << 10
_QUERY_BYTES = MAX_PICTURE_BYTES + (4 << 20)  # the confirmed sightings' thumbnails travel with it
_STATUSES = {
    TokenError: 401,
    AccessError: 403,
    InputError: 400,
    BusyError: 429,
    OutageError: 503,
    ResightError: 409,
}


@dataclass(frozen=True)
class Page:
    method: str
    path: str
    answer: Callable[[Visit], Response | Awaitable[Response]]  # one that is async reads the body itself
    operation: str | None  # with None, no token is needed
    max_bytes: int = _FORM_BYTES


PAGES = (
    Page("GET", "/", sign_in.home, None),
    Page("GET", "/sign-in", sign_in.show, None),
    Page("POST", "/sign-in", sign_in.enter, None),
    Page("POST", "/sign-out", sign_in.leave, None),
    Page("GET", "/search", search.show, "search"),
    Page("POST", "/search/subjects", search.subjects, "detect", _QUERY_BYTES),
    Page("POST", "/search/matches", search.matches, "search", _QUERY_BYTES),
    Page("POST", "/search/route", search.route, "find_route", _QUERY_BYTES),
    Page("POST", "/search/report", search.report, "find_route", _QUERY_BYTES),
    Page("POST", "/sighting", search.sighting, "get_sighting"),
    Page("GET", "/watchlist", watchlist.show, "list_watches"),
    Page("POST", "/watchlist/add", watchlist.add, "add_watch", _QUERY_BYTES),
    Page("POST", "/watchlist/remove", watchlist.remove, "remove_watch"),
    Page("GET", "/alerts", alerts.follow, "read_alerts"),
    Page("GET", "/cameras", cameras.show, "list_cameras"),
    Page("POST", "/cameras/add", cameras.add, "add_camera"),
    Page("POST", "/cameras/remove", cameras.remove, "remove_camera"),
    Page("GET", "/cameras/recent", cameras.recent, "list_sightings"),
    Page("GET", "/cameras/masks", masks.show, "set_masks"),
    Page("POST", "/cameras/masks", masks.save, "set_masks"),
    Page("GET", "/upload", upload.show, "upload"),
    Page("POST", "/upload", upload.receive, "upload", upload.MAX_UPLOAD_BYTES),
    Page("GET", "/erase", erasing.show, "erase"),
    Page("POST", "/erase/span", erasing.span, "erase"),
    Page("POST", "/erase/sightings", erasing.sightings, "erase"),
    Page("POST", "/erase/retention", erasing.retention, "set_retention"),
    Page("GET", "/tokens", tokens.show, "list_tokens"),
    Page("POST", "/tokens/create", tokens.create, "create_token"),
    Page("POST", "/tokens/revoke", tokens.revoke, "revoke_token"),
    Page("GET", "/audit", audit.show, "read_audit"),
    Page("GET", "/audit.csv", audit.download, "read_audit"),
)


def new_app(gate: Gate, names: Set[str], stopping: threading.Event) -> Guard:
    routes = [
        Route(page.path, partial(_answer, page), methods=[page.method], max_body_size=page.max_bytes)
        for page in PAGES
    ]
    static = Mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    app = Starlette(routes=[*routes, static], exception_handlers={404: _not_found})
    app.state.gate, app.state.stopping = gate, stopping
    return Guard(app, names)


async def _answer(page: Page, request: Request) -> Response:
    visit = Visit(request)
    if visit.lacks_key and visit.wants_page and page.method == "GET" and page.answer is not sign_in.show:
        return visit.page("opening")  # its script asks again
    try:
        if page.operation:  # before any of the body is read
            await run_in_threadpool(visit.admit, page.operation)
        with visit.gate.attending(visit.caller):
            if page.method == "POST" and not inspect.iscoroutinefunction(page.answer):
                visit.fields = await request.form(max_files=1, max_fields=2 * MAX_REJECTED)
            answer = await run_in_threadpool(page.answer, visit)
            return answer if isinstance(answer, Response) else await answer
    except ResightError as error:
        status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
        return _refusal(visit, status, worded(str(error), visit.zone))
    except ClientDisconnect:
        return Response(status_code=400)
    finally:
        await request.close()


def _not_found(request: Request, _: Exception) -> Response:
    return _refusal(Visit(request), 404, "There is no such page.")


def _refusal(visit: Visit, status: int, message: str) -> Response:
    if not visit.wants_page:  # a script will show it
        return PlainTextResponse(message, status)
    if status == 401:
        return RedirectResponse("/sign-in", 303)
    return visit.page("problem", status, message=message)
