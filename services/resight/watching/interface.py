"""The Python interface's watchlist, alerts and webhooks."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from resight.arguments import Moment, PictureLike, Sightings, filter_of, query_of
from resight.backend import Backend
from resight.errors import InputError
from resight.names import check_name, check_reason, printable
from resight.results import Alert, NewWebhook, Watch, Webhook
from resight.times import parse_time
from resight.v1 import watch_pb2
from resight.vocabulary import MAX_WATCH_DAYS, Kind


class WatchCalls:
    _backend: Backend

    def add_watch(
        self,
        *pictures: PictureLike,
        label: str,
        reason: str,
        sightings: Sightings = (),
        box: Sequence[float] | None = None,
        crop: bool = False,
        kind: Kind | None = None,
        cameras: str | Iterable[str] = (),
        expires: Moment | timedelta | None = None,
    ) -> Watch:
        """Each match that is indexed from now on raises an alert: for 7 days, unless `expires` says."""
        check_name(label, of="watchlist's entry")
        if isinstance(expires, timedelta):
            beyond = timedelta(MAX_WATCH_DAYS + 1)  # refused like any later time, but within the calendar
            expires = datetime.now(UTC) + min(max(expires, timedelta(0)), beyond)
        request = watch_pb2.AddWatchRequest(
            query=query_of(pictures, sightings, (), box, crop, filter_of(kind, cameras, None, None)),
            label=label,
            reason=check_reason(reason),
            expires=None if expires is None else parse_time(expires, end_of_day=True),
        )
        return Watch.unpack(self._backend.add_watch(request).watch)

    def watches(self, *, thumbnails: bool = False) -> list[Watch]:
        """Oldest first. An entry stays listed for 7 days after it expires."""
        listed = self._backend.list_watches(watch_pb2.ListWatchesRequest(with_thumbnails=thumbnails))
        return [*map(Watch.unpack, listed.watches)]

    def remove_watch(self, id: str, *, reason: str = "") -> None:
        """Its alerts go too."""
        self._backend.remove_watch(
            watch_pb2.RemoveWatchRequest(id=printable(id), reason=check_reason(reason))
        )

    def alerts(
        self, *, after: int = 0, watch: str = "", follow: bool = False, reason: str = ""
    ) -> Iterator[Alert]:
        """Those whose number is above `after`, in order. With `follow` it never ends, but waits for more."""
        if not 0 <= after < 1 << 64:
            raise InputError(f"`after` is 0 or an alert's number, not {after}.")
        request = watch_pb2.ReadAlertsRequest(
            after=after, watch_id=printable(watch), follow=follow, reason=check_reason(reason)
        )
        return (Alert.unpack(each.alert) for each in self._backend.read_alerts(request) if each.alert.id)

    def add_webhook(self, url: str, *, reason: str = "") -> NewWebhook:
        """A server posts each later alert to it: a cluster, or `resight serve` on this gallery."""
        request = watch_pb2.AddWebhookRequest(
            url=url.strip().encode(errors="backslashreplace").decode(), reason=check_reason(reason)
        )
        response = self._backend.add_webhook(request)
        return NewWebhook.unpack(response.webhook, secret=response.secret)

    def webhooks(self) -> list[Webhook]:
        """Oldest first."""
        return [*map(Webhook.unpack, self._backend.list_webhooks(watch_pb2.ListWebhooksRequest()).webhooks)]

    def remove_webhook(self, id: str, *, reason: str = "") -> None:
        request = watch_pb2.RemoveWebhookRequest(id=printable(id), reason=check_reason(reason))
        self._backend.remove_webhook(request)
