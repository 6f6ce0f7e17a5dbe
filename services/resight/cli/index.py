from pathlib import Path
from typing import Annotated

import typer

from resight.cli.connecting import connect
from resight.cli.options import Camera, Data, Detector, Device, Embedder, Fps, PrecisionChoice, Server, Start


def index(
    sources: Annotated[
        list[Path],
        typer.Argument(metavar="SOURCE...", help="Videos, folders of videos, or folders of frames."),
    ],
    camera: Camera = None,
    start: Start = None,
    fps: Fps = None,
    data: Data = None,
    server: Server = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Make the people and vehicles in videos searchable."""
    from resight.cli.progress import index_visibly

    with connect(
        data, server, detector=detector, embedder=embedder, device=device, precision=precision
    ) as gallery:
        if not index_visibly(gallery, sources, camera=camera, start=start, fps=fps):
            raise typer.Exit(1)
