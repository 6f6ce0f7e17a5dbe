"""Templates, and the filters that they share."""

from datetime import datetime

import jinja2
from jinja2.runtime import Context

from resight.routes.report import jpeg_source, span_text
from resight.times import local_text


@jinja2.pass_context
def _local(context: Context, moment: datetime) -> str:
    return local_text(moment, context["zone"])


def counted(count: int, word: str, plural: str = "") -> str:
    return f"{count:,} {word if count == 1 else plural or word + 's'}"


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("resight.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {"local": _local, "source": jpeg_source, "span": span_text, "counted": counted}
