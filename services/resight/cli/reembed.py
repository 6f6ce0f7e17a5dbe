import logging
from pathlib import Path

from resight.cli.connecting import connect
from resight.cli.options import Data, Device, Embedder, PrecisionChoice, Server
from resight.counting import counted

log = logging.getLogger(__name__)


def reembed(
    embedder: Embedder = None,
    data: Data = None,
    server: Server = None,
    device: Device = "cpu",
    precision: PrecisionChoice = None,
) -> None:
    """Change a gallery's embedder, and embed its stored crops again."""
    from resight.cli.progress import Meter

    with connect(data, server, device=device, precision=precision) as gallery, Meter("sightings") as meter:
        try:
            result = gallery.reembed(
                embedder, progress=lambda done, total: meter.show(Path("Re-embedding"), done, total)
            )
        except KeyboardInterrupt:
            log.info("Interrupted; run the same command again to finish.")
            raise
    for name in result.incomplete:
        log.warning("The %s is not running; it will embed its sightings when it returns.", name)
    kinds = " and ".join(result.kinds)
    print(f"The {kinds} embedder is {result.embedder}, with {counted(result.sightings, 'sighting')}")
