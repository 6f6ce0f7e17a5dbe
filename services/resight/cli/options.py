"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from resight.console import CONSOLE_PORT
from resight.vocabulary import Kind, Precision

Data = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The gallery's folder. [env var: RESIGHT_DATA; default: resight-data]"),
]
Server = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", help="Use a server, with the token in RESIGHT_TOKEN. [env var: RESIGHT_SERVER]"
    ),
]
Device = Annotated[
    str, typer.Option(envvar="RESIGHT_DEVICE", metavar="cpu|cuda[:N]", help="Where models run.")
]
PrecisionChoice = Annotated[
    Precision | None,
    typer.Option(envvar="RESIGHT_PRECISION", help="Force a precision instead of the fastest that passes."),
]
Detector = Annotated[
    str | None,
    typer.Option(
        envvar="RESIGHT_DETECTOR", metavar="MODEL", help="A bundle's folder, or a Hugging Face DETR."
    ),
]
Embedder = Annotated[
    str | None,
    typer.Option(
        envvar="RESIGHT_EMBEDDER", metavar="MODEL", help="A bundle's folder, instead of the shipped one."
    ),
]
KindFilter = Annotated[Kind | None, typer.Option(help="Only people, or only vehicles.")]
Cameras = Annotated[
    list[str] | None,
    typer.Option("--camera", metavar="NAME", help="Only this camera. Repeat it for several."),
]
Since = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Only those still in view at or after this: '2027-01-05 14:30'."),
]
Until = Annotated[str | None, typer.Option(metavar="TIME", help="Only those in view at or before this.")]
Camera = Annotated[
    str | None, typer.Option(metavar="NAME", help="The camera's name; the file's stem if omitted.")
]
Start = Annotated[
    str | None, typer.Option(metavar="TIME", help="When the first frame was taken: '2027-01-05 14:30'.")
]
Fps = Annotated[
    float | None, typer.Option(metavar="N", help="Frames a second, for input without timestamps.")
]
Metrics = Annotated[
    str | None,
    typer.Option(
        envvar="RESIGHT_METRICS", metavar="HOST:PORT", help="Serve metrics, /health and /ready here."
    ),
]
ConsoleAddress = Annotated[
    str | None,
    typer.Option(
        "--console",
        envvar="RESIGHT_CONSOLE",
        metavar="HOST:PORT|off",
        help=f"Serve the console here. By default, on gRPC's host and port {CONSOLE_PORT}, or a free one.",
    ),
]
ConsoleHosts = Annotated[
    str,
    typer.Option(
        envvar="RESIGHT_CONSOLE_HOSTS",
        metavar="NAME,...",
        help="The DNS names that browsers reach the console by.",
    ),
]
JsonList = Annotated[bool, typer.Option("--json", help="Print one JSON list.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why, for the audit trail.")]
TlsCert = Annotated[
    Path | None,
    typer.Option(envvar="RESIGHT_TLS_CERT", metavar="FILE", help="Serve TLS with this PEM chain."),
]
TlsKey = Annotated[
    Path | None, typer.Option(envvar="RESIGHT_TLS_KEY", metavar="FILE", help="The certificate's private key.")
]
AllowPlaintext = Annotated[
    bool,
    typer.Option(
        "--allow-plaintext", envvar="RESIGHT_ALLOW_PLAINTEXT", help="Listen beyond loopback without TLS."
    ),
]
