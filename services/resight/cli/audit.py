import logging
import sys
from typing import Annotated, Literal

import typer

from resight.cli.connecting import connect_for_access
from resight.cli.options import Data, Server

log = logging.getLogger(__name__)


def audit(
    form: Annotated[
        Literal["text", "csv", "jsonl"], typer.Option("--format", help="Each has a row for an entry.")
    ] = "text",
    since: Annotated[str | None, typer.Option(metavar="TIME", help="List only from this time on.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="List only up to this time.")] = None,
    seal: Annotated[
        str,
        typer.Option("--seal", metavar="SEAL", help="From an earlier run: fail unless its entries remain."),
    ] = "",
    data: Data = None,
    server: Server = None,
) -> None:
    """List who did what, and fail if an entry was altered or removed."""
    from resight import exports

    gallery, place = connect_for_access(data, server)
    with gallery:
        trail = gallery.audit(since=since, until=until, seal=seal)
    write = {"text": exports.write_audit_text, "csv": exports.write_audit_csv, "jsonl": exports.write_jsonl}
    write[form](trail.entries, sys.stdout)
    for problem in trail.problems:
        log.error("%s", problem)
    if trail.problems:
        raise typer.Exit(1)
    if trail.seal:
        log.info("The audit trail of %s is intact. Its seal is %s", place, trail.seal)
    else:
        log.info("The audit trail of %s has no entries.", place)
