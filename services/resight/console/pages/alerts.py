"""Alerts as server-sent events. A tab holds one stream, audited anew when the watchlist changes."""

import json
from collections import deque
from collections.abc import AsyncIterator, Generator, Iterator

import anyio
from starlette.background import BackgroundTask
from starlette.responses import Response, StreamingResponse

from resight.console.visit import Visit
from resight.errors import ResightError, TokenError
from resight.results import Alert
from resight.v1.watch_pb2 import ReadAlertsRequest

_LATEST = 100


def follow(visit: Visit) -> Response:
    events = _events(visit)  # closed at once, to free its place among the token's open calls
    closing = BackgroundTask(events.close)
    return StreamingResponse(_in_own_thread(events), media_type="text/event-stream", background=closing)


def _events(visit: Visit) -> Generator[str]:
    try:
        with visit.gate.attending(visit.caller):
            while not visit.stopping.is_set():
                yield from _one_edition(visit)
    except TokenError:
        yield "event: revoked\ndata:\n\n"
    except ResightError:  # the page says that alerts are interrupted, and tries again
        return


def _one_edition(visit: Visit) -> Iterator[str]:
    """Until the watchlist changes, after which some of the alerts shown may be gone.

    `Resight.alerts` would hide the pauses, in which a visitor who has left is noticed.
    """
    latest: deque[Alert] = deque(maxlen=_LATEST)
    shown, edition = None, None
    for each in visit.gate.backend_for(visit.caller).read_alerts(ReadAlertsRequest(follow=True)):
        if each.alert.id:
            latest.append(Alert.unpack(each.alert))
        elif visit.stopping.is_set() or edition not in (None, each.edition):
            return
        elif shown == [*latest]:
            yield ":\n\n"
        else:
            shown, edition = [*latest], each.edition
            yield f"data: {json.dumps(visit.html('alerts', alerts=shown[::-1]))}\n\n"


async def _in_own_thread(events: Iterator[str]) -> AsyncIterator[str]:
    """A stream mostly sleeps, and must not take one of the few threads that answer pages."""
    own = anyio.CapacityLimiter(1)
    while event := await anyio.to_thread.run_sync(lambda: next(events, ""), limiter=own):
        yield event
