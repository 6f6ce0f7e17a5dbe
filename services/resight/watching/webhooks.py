"""The URLs that are told of alerts."""

import base64
import re
import secrets
from datetime import UTC, datetime
from urllib.parse import SplitResult, urlsplit

from resight.errors import InputError
from resight.v1 import watch_pb2
from resight.vocabulary import MAX_WEBHOOKS
from resight.watching.stored import Webhook
from resight.watching.watchlist import Watchlist

WEBHOOKS = "webhooks"
SECRET_PREFIX = "whsec_"

_URL = re.compile(
    r"https?://(?:[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*\.?|\[[0-9a-f:.]+\])(?::\d{1,5})?(?:[/?][!-\"$-~]*)?",
    re.IGNORECASE | re.ASCII,
)
_MAX_LENGTH = 2000


def checked_url(url: str) -> SplitResult:
    """The refusal does not quote it, since its path may be a secret."""
    try:
        if len(url) <= _MAX_LENGTH and _URL.fullmatch(url) and (parts := urlsplit(url)).port != 0:
            return parts
    except ValueError:
        pass
    raise InputError(
        "A webhook's URL looks like https://host/path or http://host:8080/path: in ASCII, and with no "
        "space, fragment, user or password."
    )


def origin_of(webhook: Webhook) -> str:
    parts = checked_url(webhook.url)
    return f"{parts.scheme}://{parts.netloc}"


class Webhooks:
    def __init__(self, watchlist: Watchlist) -> None:
        self._watchlist, self._store = watchlist, watchlist.store

    def add_webhook(self, request: watch_pb2.AddWebhookRequest) -> watch_pb2.AddWebhookResponse:
        checked_url(request.url)
        if len(self._store.items(WEBHOOKS)) >= MAX_WEBHOOKS:
            raise InputError(f"There can be at most {MAX_WEBHOOKS} webhooks; remove one.")
        now, last = datetime.now(UTC), self._watchlist.head().last_alert
        secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
        webhook = Webhook(
            id=secrets.token_hex(6), url=request.url, secret=secret, created=now, due=now, taken=last
        )
        self._store.swap(WEBHOOKS, webhook.id, None, webhook.encode())
        return watch_pb2.AddWebhookResponse(webhook=_packed(webhook, last), secret=secret)

    def list_webhooks(self, request: watch_pb2.ListWebhooksRequest) -> watch_pb2.ListWebhooksResponse:
        webhooks = sorted(map(Webhook.decode, self._store.items(WEBHOOKS).values()), key=lambda w: w.created)
        last = self._watchlist.head().last_alert
        return watch_pb2.ListWebhooksResponse(webhooks=[_packed(each, last) for each in webhooks])

    def remove_webhook(self, request: watch_pb2.RemoveWebhookRequest) -> watch_pb2.RemoveWebhookResponse:
        while stored := self._store.get(WEBHOOKS, request.id):
            if self._store.swap(WEBHOOKS, request.id, stored, None):
                last = self._watchlist.head().last_alert
                return watch_pb2.RemoveWebhookResponse(webhook=_packed(Webhook.decode(stored), last))
        raise InputError("There is no webhook with that id; see `resight webhook list`.")


def _packed(webhook: Webhook, last_alert: int) -> watch_pb2.Webhook:
    return watch_pb2.Webhook(
        id=webhook.id,
        origin=origin_of(webhook),
        created=webhook.created,
        waiting=max(0, last_alert - webhook.taken),
        problem=webhook.problem,
    )
