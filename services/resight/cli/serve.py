import logging
import re
import signal
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from resight.cli.connecting import gallery_folder
from resight.cli.options import Camera, Data, Detector, Device, Embedder, Fps, Metrics, PrecisionChoice, Start
from resight.vocabulary import DEFAULT_ADDRESS

log = logging.getLogger(__name__)

_LOOPBACK = re.compile(r"(127(\.\d+){3}|localhost|\[::1\]):\d+")


def serve(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[SOURCE...]", help="Videos or folders to index while serving."),
    ] = None,
    listen: Annotated[
        str, typer.Option(envvar="RESIGHT_LISTEN", metavar="HOST:PORT", help="Port 0 takes any free one.")
    ] = DEFAULT_ADDRESS,
    metrics: Metrics = None,
    camera: Camera = None,
    start: Start = None,
    fps: Fps = None,
    data: Data = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Answer gRPC calls on a gallery and read its live cameras, until interrupted."""
    from resight.cli.progress import index_visibly
    from resight.embedded.backend import EmbeddedBackend
    from resight.interface import Resight
    from resight.metrics import serve_metrics
    from resight.rpc.server import serving

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    serve_metrics(metrics)
    folder = gallery_folder(data)
    backend = EmbeddedBackend(
        folder, detector=detector, embedder=embedder, device=device, precision=precision
    )
    with suppress(KeyboardInterrupt), closing(backend):
        backend.warm_up()  # so that a healthy server is a ready one
        with serving(backend, listen) as address, backend.following_cameras():
            if not _LOOPBACK.fullmatch(address):
                log.warning(
                    "Whoever can reach %s can search, and add videos and cameras, unencrypted.", address
                )
            log.info("Serving %s on %s.", folder, address)
            if sources:
                index_visibly(Resight(backend), sources, camera=camera, start=start, fps=fps)
            threading.Event().wait()
