"""A route as one HTML page, which runs no script and loads nothing."""

import base64
from datetime import datetime, timedelta, tzinfo
from functools import partial
from importlib import resources
from itertools import pairwise

import jinja2

from resight.results import Route
from resight.times import local_text


def report_of(route: Route, zone: tzinfo | None) -> str:
    pages = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters |= {"local": partial(local_text, zone=zone), "source": jpeg_source, "span": span_text}
    start = min((stop.first_seen for stop in route.stops), default=route.made)
    end = max((stop.last_seen for stop in route.stops), default=route.made)

    def percent(moment: datetime) -> float:
        return round(100 * ((moment - start) / max(end - start, timedelta(seconds=1))), 2)

    return pages.from_string(resources.read_text(__package__, "report.html", encoding="utf-8")).render(
        route=route,
        start=start,
        end=end,
        percent=percent,
        cameras=[*dict.fromkeys(stop.camera for stop in route.stops)],
        gaps=[later.first_seen - earlier.last_seen for earlier, later in pairwise(route.stops)],
    )


def jpeg_source(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def span_text(length: timedelta) -> str:
    """In its two largest units."""
    rest = round(length.total_seconds())
    parts: list[str] = []
    for unit, seconds in ("d", 86_400), ("h", 3600), ("min", 60), ("s", 1):
        count, rest = divmod(rest, seconds)
        if count or parts:
            parts.append(f"{count} {unit}" if count else "")
    return " ".join(parts[:2]).strip() or "under 1 s"
