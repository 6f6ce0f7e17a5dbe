"""Which gallery a command means: its flags decide, then the environment, then the default folder."""

import os
from pathlib import Path

import resight
from resight.errors import InputError
from resight.vocabulary import MATCHER_LOCK, Precision

DEFAULT_FOLDER = Path("resight-data")


def gallery_folder(data: Path | None) -> Path:
    return (data or Path(os.environ.get("RESIGHT_DATA") or DEFAULT_FOLDER)).expanduser()


def server_address(data: Path | None, server: str | None) -> str | None:
    """None if the command means a folder."""
    if data and server:
        raise InputError("Give --data or --server, not both.")
    if data or server:
        return server
    if os.environ.get("RESIGHT_SERVER") and os.environ.get("RESIGHT_DATA"):
        raise InputError("RESIGHT_DATA and RESIGHT_SERVER are both set; choose with --data or --server.")
    return os.environ.get("RESIGHT_SERVER") or None


def gallery_name(data: Path | None, server: str | None) -> str:
    """For messages, so that a forgotten --data shows."""
    return server_address(data, server) or str(gallery_folder(data))


def connect(
    data: Path | None,
    server: str | None,
    *,
    detector: str | None = None,
    embedder: str | None = None,
    device: str = "cpu",
    precision: Precision | None = None,
) -> resight.Resight:
    address = server_address(data, server)
    if address is None:
        folder = gallery_folder(data)
        return resight.open(folder, detector=detector, embedder=embedder, device=device, precision=precision)
    chosen = {"detector": detector, "embedder": embedder, "precision": precision}
    chosen["device"] = None if device == "cpu" else device
    for name, value in chosen.items():
        if value not in (None, os.environ.get(f"RESIGHT_{name.upper()}")):
            raise InputError(f"A server runs its own models; give --{name} to `resight serve` instead.")
    return resight.Client(address)


def connect_for_access(data: Path | None, server: str | None) -> tuple[resight.Resight, str]:
    """For tokens and the audit trail, and the place in words. RESIGHT_REDIS opens a cluster as a folder."""
    address = server or (None if data else os.environ.get("RESIGHT_SERVER"))
    if os.environ.get("RESIGHT_REDIS") and not (data or address):  # the images set RESIGHT_DATA as well
        from resight.access.gate import Caller, Gate
        from resight.cluster.settings import Settings

        gate = Gate.over(None, Settings.from_environment().store())
        return resight.Resight(gate.backend_for(Caller.local())), "the cluster at RESIGHT_REDIS"
    if not address and (gallery_folder(data) / MATCHER_LOCK).exists():
        raise InputError(f"{gallery_folder(data)} is one shard; name its cluster with RESIGHT_REDIS instead.")
    return connect(data, server), gallery_name(data, server)
