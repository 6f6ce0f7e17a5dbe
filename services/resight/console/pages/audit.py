import io

from starlette.responses import Response

from resight.console.visit import Visit
from resight.exports import write_audit_csv
from resight.results import AuditTrail

_SHOWN = 200


def show(visit: Visit) -> Response:
    trail = _trail(visit)
    span = {name: visit.text(name) for name in ("since", "until")}
    return visit.page("audit", trail=trail, entries=trail.entries[::-1][:_SHOWN], span=span)


def download(visit: Visit) -> Response:
    write_audit_csv(_trail(visit).entries, text := io.StringIO())
    headers = {"Content-Disposition": "attachment; filename=audit.csv"}
    return Response(text.getvalue(), media_type="text/csv", headers=headers)


def _trail(visit: Visit) -> AuditTrail:
    return visit.gallery.audit(since=visit.time("since"), until=visit.time("until"))
