import logging
import signal
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from resight.cli.connecting import gallery_folder
from resight.cli.options import (
    AllowPlaintext,
    Camera,
    ConsoleAddress,
    ConsoleHosts,
    Data,
    Detector,
    Device,
    Embedder,
    Fps,
    Metrics,
    PrecisionChoice,
    Start,
    TlsCert,
    TlsKey,
)
from resight.errors import ResightError
from resight.vocabulary import DEFAULT_ADDRESS, KINDS

if TYPE_CHECKING:
    from resight.embedded.backend import EmbeddedBackend

log = logging.getLogger(__name__)


def serve(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SOURCE...]", help="Videos or folders to index while serving."),
    ] = None,
    listen: Annotated[
        str, typer.Option(envvar="RESIGHT_LISTEN", metavar="HOST:PORT", help="Port 0 takes any free one.")
    ] = DEFAULT_ADDRESS,
    console_address: ConsoleAddress = None,
    console_hosts: ConsoleHosts = "",
    metrics: Metrics = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    allow_plaintext: AllowPlaintext = False,
    camera: Camera = None,
    start: Start = None,
    fps: Fps = None,
    data: Data = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Serve the console and gRPC, and read live cameras. It runs until interrupted."""
    from resight.access.first_start import show_first_token
    from resight.access.gate import Caller, Gate
    from resight.cli.progress import index_visibly
    from resight.console.server import Console
    from resight.embedded.backend import EmbeddedBackend
    from resight.interface import Resight
    from resight.metrics import serve_metrics
    from resight.rpc.server import serving
    from resight.rpc.transport import Transport

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    transport = Transport.from_environment(
        tls_cert=tls_cert, tls_key=tls_key, allow_plaintext=allow_plaintext
    )
    transport.check_listening(listen)  # before the wait for models
    console = Console.chosen(console_address, console_hosts, beside=listen, transport=transport)
    ready = threading.Event()
    serve_metrics(metrics, ready.is_set)
    folder = gallery_folder(data)
    backend = EmbeddedBackend(
        folder, detector=detector, embedder=embedder, device=device, precision=precision
    )
    gate = Gate.over(backend, folder)
    with suppress(KeyboardInterrupt), closing(backend):
        backend.warm_up()  # so that a healthy server is a ready one
        _load_indexes(backend)
        with (
            serving(gate, listen, transport) as address,
            console.serving(gate) as url,
            backend.following_cameras(),
            backend.watching(),
        ):
            show_first_token(gate, url)
            ready.set()
            log.info("Serving %s on %s.", folder, address)
            if sources:
                gallery = Resight(gate.backend_for(Caller.local()))
                index_visibly(gallery, sources, camera=camera, start=start, fps=fps)
            threading.Event().wait()


def _load_indexes(backend: EmbeddedBackend) -> None:
    """By searching for a blank picture, which needs no audit as nobody sees the answer."""
    import numpy as np

    from resight.pictures import encode_jpeg
    from resight.v1.matcher_pb2 import Filter, SearchRequest
    from resight.wire import pack_kind

    blank = encode_jpeg(np.zeros((128, 64, 3), np.uint8), longest_side=128)
    for kind in KINDS:
        with suppress(ResightError):  # as from an empty gallery; a real search will say so
            backend.search(SearchRequest(picture=blank, crop=True, filter=Filter(kind=pack_kind(kind))))
