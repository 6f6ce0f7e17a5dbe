import platform
from collections.abc import Callable
from pathlib import Path

import typer

from resight.cli.connecting import connect, gallery_folder, gallery_name, server_address
from resight.cli.options import Data, Detector, Device, Embedder, Server
from resight.counting import counted
from resight.errors import ResightError
from resight.vocabulary import DEFAULT_DETECTOR


def doctor(
    data: Data = None,
    server: Server = None,
    detector: Detector = None,
    embedder: Embedder = None,
    device: Device = "cpu",
) -> None:
    """Check the installation, the models and the gallery."""
    from importlib.metadata import version

    import av

    from resight.inference.bundle import Task
    from resight.inference.cache import cache_folder
    from resight.inference.catalog import SHIPPED_EMBEDDER, bundle_folder, find_bundle
    from resight.inference.engine import open_engine
    from resight.inference.runtime import runtime_for
    from resight.matcher.spaces import embedders_for

    def model(name: str | Path, task: Task) -> str:
        if not bundle_folder(name, task).exists():
            return f"{name} is not prepared yet; the first `resight index` does that"
        engine = open_engine(find_bundle(name, task), runtime_for(device))
        engine.check()
        return f"{engine.bundle} in {engine.precision}, reproducing its test vectors"

    def embedders() -> str:
        if embedder or server_address(data, server):
            return model(embedder or SHIPPED_EMBEDDER, "embedder")
        in_use = dict.fromkeys(each.folder for each in embedders_for(gallery_folder(data), None).values())
        return "; ".join(model(folder, "embedder") for folder in in_use)

    checks: dict[str, Callable[[], object]] = {
        "Resight": lambda: (
            f"{version('resight')} on Python {platform.python_version()}, {platform.machine()}"
        ),
        "Video": lambda: f"PyAV {av.__version__} with FFmpeg {av.ffmpeg_version_info}",
        "Device": lambda: runtime_for(device).description,
        "Kernels": _kernels,
        "Cache": cache_folder,
        "Detector": lambda: model(detector or DEFAULT_DETECTOR, "detector"),
        "Embedder": embedders,
        "Gallery": lambda: _gallery(data, server),
    }
    sound = True
    for name, check in checks.items():
        try:
            print(f"ok      {name:<9} {check()}", flush=True)
        except (ResightError, OSError, ImportError) as error:
            print(f"FAILED  {name:<9} {error}", flush=True)
            sound = False
    raise typer.Exit(0 if sound else 1)


def _kernels() -> str:
    import resight_kernels

    return f"built for {resight_kernels.build_info()}"


def _gallery(data: Path | None, server: str | None) -> str:
    with connect(data, server) as gallery:
        recordings = gallery.recordings()
    words = [
        counted(len({each.camera for each in recordings}), "camera"),
        counted(len(recordings), "recording"),
        counted(sum(each.sightings for each in recordings), "sighting"),
    ]
    if not recordings:
        words = ["nothing is indexed here yet"]
    words += [
        f"{each.name} is only partly indexed" for each in recordings if not (each.complete or each.live)
    ]
    return f"{gallery_name(data, server)}: {', '.join(words)}"
