"""How a command line tells of its work and of its failures. The trainer's does it the same way."""

import logging
import sys

import typer

from resight.errors import ResightError, describe_os_error


class _StandardError(logging.Handler):
    """Looks the stream up for each line, so that lines land above a progress bar that has replaced it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno >= logging.WARNING else ""
        print(prefix + self.format(record), file=sys.stderr)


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
