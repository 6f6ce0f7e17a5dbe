"""Templates, and the filters that they share."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import jinja2
from jinja2.runtime import Context

from resight.counting import counted
from resight.routes.report import jpeg_source, span_text
from resight.times import local_text


@jinja2.pass_context
def _local(context: Context, moment: datetime) -> str:
    return local_text(moment, context["zone"])


def worded(message: str, zone: ZoneInfo) -> str:
    """One that was written for the command line, without its flags, and in the visitor's zone."""
    if message.endswith("; add videos with `resight index`."):  # it names the server's folder
        return "There is no footage to search yet."
    return re.sub(
        r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) UTC",
        lambda found: _in_zone(found, zone),
        re.sub(r" \(set --\w+\)", "", message),
    )


def _in_zone(found: re.Match[str], zone: ZoneInfo) -> str:
    try:
        return local_text(datetime.fromisoformat(f"{found[1]}Z"), zone)
    except ValueError, OverflowError:  # a name may look like a time
        return found[0]


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("resight.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"local": _local, "source": jpeg_source, "span": span_text, "counted": counted}
