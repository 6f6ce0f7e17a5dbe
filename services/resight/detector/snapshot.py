"""Open sources as bytes, for a checkpoint. Reading them builds the detector's own objects and no others."""

import hashlib
import io
import pickle
from compression import zstd
from functools import cache
from pathlib import Path
from typing import Any

from resight.detector.stage import OpenSource

_ALLOWED = {
    "numpy": {"dtype", "ndarray"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "resight.detector.audit": {"Audit"},
    "resight.detector.cascade": {"Cascade"},
    "resight.detector.decoder": {"Decoder"},
    "resight.detector.draft": {"Draft", "_Step"},
    "resight.detector.frame": {"Frame"},
    "resight.detector.gate": {"Gate"},
    "resight.detector.planner": {"Pace", "Planner"},
    "resight.detector.stage": {"OpenSource"},
    "resight.detector.track": {"Track"},
    "resight.detector.tracker": {"Tracker"},
    "resight.detector.views": {"BestViews", "_Candidate", "_Kept"},
    "resight.inference.detection": {"Sight"},
    "resight.v1.topics_pb2": {"Source", "Tracklet", "View"},
    "resight.v1.types_pb2": {"PathPoint"},
}

_COMPRESSION: dict[int, int] = {
    zstd.CompressionParameter.compression_level: 1,
    zstd.CompressionParameter.checksum_flag: 1,
}


class _Reader(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if name not in _ALLOWED.get(module, ()):
            raise pickle.UnpicklingError(f"{module}.{name} has no place in a checkpoint")
        return super().find_class(module, name)


@cache
def _version() -> bytes:
    """Of the detector's code, since a tracker's state means something only to the code that made it."""
    code = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(code).digest()


def pack(sources: list[OpenSource]) -> bytes:
    return _version() + zstd.compress(pickle.dumps(sources, protocol=4), options=_COMPRESSION)


def unpack(data: bytes) -> list[OpenSource] | None:
    """None if another version of the detector packed them, or they are damaged."""
    if not data.startswith(_version()):
        return None
    try:
        pickled = zstd.decompress(data.removeprefix(_version()))
    except zstd.ZstdError:
        return None
    return list(_Reader(io.BytesIO(pickled)).load())
