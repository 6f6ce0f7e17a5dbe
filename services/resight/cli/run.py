import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer

from resight.cli.connecting import gallery_folder
from resight.cli.options import (
    AllowPlaintext,
    ConsoleAddress,
    ConsoleHosts,
    Data,
    Detector,
    Device,
    Embedder,
    Metrics,
    PrecisionChoice,
    TlsCert,
    TlsKey,
)
from resight.vocabulary import PORTS, Role


def run(
    role: Annotated[Role, typer.Argument(metavar="ingest|detector|embedder|matcher")],
    listen: Annotated[
        str | None,
        typer.Option(
            envvar="RESIGHT_LISTEN", metavar="HOST:PORT", help="By default, the role's port on 127.0.0.1."
        ),
    ] = None,
    advertise: Annotated[
        str | None, typer.Option(envvar="RESIGHT_ADVERTISE", metavar="HOST", help="How the others reach it.")
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", envvar="RESIGHT_NAME", metavar="NAME", help="Its own, and the same after a restart."
        ),
    ] = None,
    console_address: ConsoleAddress = None,
    console_hosts: ConsoleHosts = "",
    metrics: Metrics = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    allow_plaintext: AllowPlaintext = False,
    data: Data = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Run one service of a cluster. Set RESIGHT_KAFKA and RESIGHT_REDIS. Matchers serve the console."""
    from resight.cli.reporting import log_as_json
    from resight.cluster.service import Options, run_service
    from resight.cluster.settings import Settings
    from resight.cluster.site import Site, StoppedError
    from resight.console.server import Console
    from resight.inference.models import Models
    from resight.metrics import serve_metrics
    from resight.rpc.transport import Transport

    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    log_as_json(role)
    settings, models = Settings.from_environment(), Models(device, precision)
    listen = listen or f"127.0.0.1:{PORTS[role]}"
    transport = Transport.from_environment(
        tls_cert=tls_cert, tls_key=tls_key, allow_plaintext=allow_plaintext
    )
    transport.check_listening(listen)  # before the wait for models
    console_address = console_address if role == "matcher" else "off"  # settings are often shared by all
    console = Console.chosen(console_address, console_hosts, beside=listen, transport=transport)
    ready = threading.Event()
    serve_metrics(metrics, lambda: ready.is_set() and not stopping.is_set())
    with suppress(StoppedError):
        options = Options(listen, advertise, name, gallery_folder(data), detector, embedder, models, console)
        run_service(role, Site(settings, stopping, transport), options, ready)
