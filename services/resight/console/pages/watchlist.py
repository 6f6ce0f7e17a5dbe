from datetime import UTC, datetime, timedelta

from starlette.responses import Response

from resight.console.query import Query
from resight.console.visit import Visit
from resight.errors import InputError
from resight.vocabulary import MAX_WATCH_DAYS


def show(visit: Visit) -> Response:
    return visit.page(
        "watchlist", watches=visit.gallery.watches(thumbnails=True)[::-1], now=datetime.now(UTC)
    )


def add(visit: Visit) -> Response:
    query, days = Query.of(visit), visit.number("days")
    if not (days and 0 < days <= MAX_WATCH_DAYS):
        raise InputError(f"A watch lasts for up to {MAX_WATCH_DAYS} days.")
    watch = visit.gallery.add_watch(
        *query.pictures,
        **query.likeness,
        label=visit.text("label"),
        reason=visit.reason(),
        expires=timedelta(days),
    )
    return visit.notice(f"Watching for {watch.label}. New matches will raise an alert.")


def remove(visit: Visit) -> Response:
    visit.gallery.remove_watch(visit.text("id"), reason=visit.reason())
    return visit.notice("The entry and its alerts are removed.")
