"""Posts alerts to webhooks, in order and at least once, signed as Standard Webhooks describes."""

import base64
import hmac
import json
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from msgspec.structs import replace

from resight import metrics, results
from resight.errors import ResightError
from resight.exports import plain
from resight.repeating import repeating
from resight.watching.stored import Alert, Webhook
from resight.watching.watchlist import POLL_SECONDS, Watchlist
from resight.watching.webhooks import SECRET_PREFIX, WEBHOOKS, checked_url, origin_of

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 10
_CLAIM = timedelta(seconds=4 * _TIMEOUT_SECONDS)  # how long others leave an attempt to whoever began it
_LONGEST_PAUSE_SECONDS = 300
_PATIENCE = timedelta(days=1)  # an older alert that is refused must not hold up the rest for ever
_AWAY = None, 408, 429, 502, 503, 504  # these say nothing against the alert


@contextmanager
def delivering(watchlist: Watchlist) -> Iterator[None]:
    """Until the block ends. Any number of processes may do so for one watchlist."""
    courier = _Courier(watchlist)
    try:
        with repeating(courier.dispatch, pause_seconds=POLL_SECONDS, called="Calling webhooks"):
            yield
    finally:
        courier.stopping.set()


class _Courier:
    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist, self._store = watchlist, watchlist.store
        self._threads: dict[str, threading.Thread] = {}  # by webhook, so that none waits for another
        self.stopping = threading.Event()

    def dispatch(self) -> None:
        self._threads = {id: thread for id, thread in self._threads.items() if thread.is_alive()}
        for id, stored in self._store.items(WEBHOOKS).items():
            webhook = Webhook.decode(stored)
            due = webhook.due <= datetime.now(UTC) and webhook.taken < self._watchlist.head().last_alert
            if due and id not in self._threads:
                self._threads[id] = threading.Thread(target=self._deliver, args=(id,), daemon=True)
                self._threads[id].start()

    def _deliver(self, id: str) -> None:
        try:
            while not self.stopping.is_set() and self._attempt(id):
                pass
        except (ResightError, OSError) as error:
            log.error("The webhook %s is held up: %s", id, error)

    def _attempt(self, id: str) -> bool:
        """Whether another may follow at once."""
        stored, now = self._store.get(WEBHOOKS, id), datetime.now(UTC)
        if not stored or (webhook := Webhook.decode(stored)).due > now:
            return False
        last = self._watchlist.head().last_alert
        if not (alert := next(self._watchlist.alerts(after=webhook.taken, through=last), None)):
            self._store.swap(WEBHOOKS, id, stored, replace(webhook, taken=last).encode())
            return False
        claimed = replace(webhook, due=now + _CLAIM).encode()
        if not self._store.swap(WEBHOOKS, id, stored, claimed):
            return False
        return self._store.swap(
            WEBHOOKS, id, claimed, _after(webhook, alert, *_post(webhook, alert)).encode()
        )


def _after(webhook: Webhook, alert: Alert, status: int | None, problem: str) -> Webhook:
    now = datetime.now(UTC)
    if not problem:
        return replace(webhook, taken=alert.number, due=now, failures=0, problem="")
    metrics.WEBHOOK_FAILURES.inc()
    webhook = replace(webhook, failures=webhook.failures + 1, problem=problem)
    if status not in _AWAY and now - alert.raised > _PATIENCE:
        log.error("Alert %d never reached %s: %s.", alert.number, origin_of(webhook), problem)
        return replace(webhook, taken=alert.number, due=now)
    log.warning("Alert %d will be sent to %s again: %s.", alert.number, origin_of(webhook), problem)
    pause_seconds = min(2 ** (webhook.failures - 1), _LONGEST_PAUSE_SECONDS)
    return replace(webhook, due=now + timedelta(seconds=pause_seconds))


def _post(webhook: Webhook, alert: Alert) -> tuple[int | None, str]:
    """The status, and what went wrong, if anything. `http.client` follows no redirect and asks no proxy."""
    url, shown = checked_url(webhook.url), plain(results.Alert.unpack(alert.pack()))
    body, sent = json.dumps({"type": "alert", "timestamp": shown["raised"], "data": shown}), int(time.time())
    key = base64.b64decode(webhook.secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{alert.id}.{sent}.{body}".encode(), "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Resight",
        "webhook-id": alert.id,
        "webhook-timestamp": str(sent),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    connect = HTTPSConnection if url.scheme == "https" else HTTPConnection
    try:
        with closing(connect(url.netloc, timeout=_TIMEOUT_SECONDS)) as connection:
            target = (url.path or "/") + (f"?{url.query}" if url.query else "")
            connection.request("POST", target, body.encode(), headers)
            with connection.getresponse() as response:
                status = response.status
    except HTTPException:  # its text would quote whatever the other side sent
        return None, "its answer was not HTTP"
    except OSError as error:
        return None, error.strerror or str(error)
    if 200 <= status < 300:
        return status, ""
    return status, f"it answered {status}" + (
        ", and redirects are not followed" if 300 <= status < 400 else ""
    )
