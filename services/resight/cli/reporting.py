"""How a command line tells of its work and of its failures. The trainer's does it the same way."""

import json
import logging
import sys
from collections.abc import Container, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import typer

from resight.errors import ResightError, describe_os_error


class _StandardError(logging.Handler):
    """Looks the stream up for each line, so that lines land above a progress bar that has replaced it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr)


class _JsonLines(logging.Handler):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def emit(self, record: logging.LogRecord) -> None:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {
            "time": when,
            "level": record.levelname.lower(),
            "service": self._service,
            "logger": record.name,
        }
        sys.stderr.write(json.dumps({**line, "message": self.format(record)}) + "\n")


def log_as_json(service: str) -> None:
    """Unless a person is watching."""
    if not sys.stderr.isatty():
        logging.getLogger("resight").handlers = [_JsonLines(service)]


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]], *, dim: Container[int] = ()) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, box=None, pad_edge=False)
    for place, row in enumerate(rows):
        table.add_row(*row, style="dim" if place in dim else None)
    # Wider than any row, so that nothing is cut short in a pipe. Names are never markup.
    Console(width=4000, markup=False, emoji=False, highlight=False).print(table)


def print_json_list(results: Iterable[Any]) -> None:
    from resight.exports import plain

    print(json.dumps([*map(plain, results)], indent=2))


def new_app(description: str) -> typer.Typer:
    # Plain help: importing Rich to draw it would take most of the time that `--help` is allowed.
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


def run_app(app: typer.Typer, name: str) -> None:
    for package in ("resight", "trainer"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_StandardError()], False
        logger.setLevel(logging.INFO)
    try:
        app(prog_name=name)
    except ResightError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {describe_os_error(error)}")
