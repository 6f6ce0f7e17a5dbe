"""The `resight` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

from resight.cli import (
    audit,
    backup,
    camera,
    doctor,
    embed,
    erase,
    export,
    index,
    mask,
    model,
    reembed,
    retention,
    route,
    run,
    search,
    serve,
    shards,
    sighting,
    token,
    travel,
    watch,
    webhook,
)
from resight.cli.reporting import new_app, run_app


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log would repeat each error, less clearly
    _start_and_stop_quickly()
    app = new_app("Search for people and vehicles across cameras, by picture.")
    app.callback()(_options)
    for command in (
        index.index,
        search.search,
        route.route,
        sighting.sighting,
        export.export,
        embed.embed,
        reembed.reembed,
        erase.erase,
        retention.retention,
        audit.audit,
        backup.backup,
        backup.restore,
        serve.serve,
        run.run,
        shards.shards,
        doctor.doctor,
    ):
        app.command()(command)
    app.add_typer(watch.app, name="watch")
    app.add_typer(webhook.app, name="webhook")
    app.add_typer(travel.app, name="travel")
    app.add_typer(camera.app, name="camera")
    app.add_typer(mask.app, name="mask")
    app.add_typer(token.app, name="token")
    app.add_typer(model.app, name="model")
    run_app(app, "resight")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("Resight", version("resight"))
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


def _start_and_stop_quickly() -> None:
    """A search takes 10 ms; the rest of the command is Python loading and unloading libraries."""
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)  # spares the last collection
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]  # a converter, never used here
