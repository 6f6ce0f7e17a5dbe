"""A bundle is a model as served: a folder with ONNX graphs, a manifest and test vectors.

Every graph takes `pictures`, B×H×W×3 uint8 RGB, and normalises them itself. An embedder returns
`vectors`, B×D. A detector returns `scores`, B×N×K with a column for each of the manifest's kinds,
and `boxes`, B×N×4: left, top, right and bottom as fractions of the picture.
"""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from resight.atomic import atomically
from resight.errors import InputError, ResightError
from resight.likeness import Strangers, moved_threshold
from resight.vocabulary import Kind, Precision

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
GRAPH = "model.onnx"
INT8_GRAPH = "int8.onnx"  # optional: the same model with calibrated int8 activations
TEST_VECTORS = "test_vectors.npz"
DETECTOR_OUTPUTS = ("scores", "boxes")

Task = Literal["detector", "embedder"]
Letterbox = Literal["corner", "centre"]
Arrays = dict[str, NDArray[Any]]


class Preprocessing(msgspec.Struct, frozen=True):
    height: int
    width: int
    keep_aspect: bool = False  # if so, the graph takes any size, and height × width is a budget of pixels
    # Where a picture lies on grey ground, in its own proportions; unset, it is stretched. An unset field
    # is not written, so it leaves the fingerprint alone.
    letterbox: Letterbox | msgspec.UnsetType = msgspec.UNSET


class Validation(msgspec.Struct, frozen=True):
    passed: bool
    device: str
    figures: dict[str, float]


class Manifest(msgspec.Struct, kw_only=True, frozen=True):
    format_version: int = FORMAT_VERSION
    task: Task
    name: str
    licence: str
    preprocessing: Preprocessing
    fixed_batch: int | None = None  # if the graph takes only so many pictures, and no fewer
    takes_regions: bool = False  # a detector that works as well on a small mosaic of parts of a frame
    # A detector's score that starts a track, or an embedder's that is a match among 1,000 sightings.
    thresholds: dict[Kind, float]
    strangers: dict[Kind, Strangers] = {}  # without them, a score is a plain cosine
    classes: dict[Kind, list[str]] = {}  # what a detector was trained to call each kind
    teacher: str = ""  # of a light detector: the heavy one's Hugging Face name or absolute folder
    architecture: dict[str, Any] = {}  # how the trainer rebuilds the model
    fingerprint: Annotated[str, msgspec.Meta(pattern="^[0-9a-f]*$")] = ""  # it names files
    graphs: dict[str, str] = {}  # file name → SHA-256
    validation: dict[Precision, Validation] = {}

    def threshold_among(self, sightings: int, kind: Kind) -> float:
        threshold = self.thresholds[kind]
        return moved_threshold(threshold, size=sightings) if kind in self.strangers else threshold


class _Versioned(msgspec.Struct):
    format_version: int


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> Bundle:
        if not (folder / MANIFEST).is_file():
            raise InputError(f"{folder} is not a model bundle: it has no {MANIFEST}.")
        text = (folder / MANIFEST).read_bytes()
        try:
            version = msgspec.json.decode(text, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise ResightError(
                    f"The bundle {folder} has format {version}, and this Resight reads up to "
                    f"{FORMAT_VERSION}; upgrade Resight."
                )
            return cls(folder, msgspec.json.decode(text, type=Manifest))
        except msgspec.DecodeError as error:
            raise InputError(f"{folder / MANIFEST} is not a valid manifest: {error}") from error

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> Bundle:
        """Fingerprints the graphs in `folder` and writes their manifest."""
        graphs = {
            name: file_digest(folder / name) for name in (GRAPH, INT8_GRAPH) if (folder / name).exists()
        }
        identity = graphs[GRAPH].encode() + msgspec.json.encode(manifest.preprocessing)
        fingerprint = hashlib.sha256(identity).hexdigest()[:16]
        manifest = msgspec.structs.replace(manifest, graphs=graphs, fingerprint=fingerprint)
        with atomically(folder / MANIFEST) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        return cls(folder, manifest)

    @property
    def files(self) -> list[str]:
        return [
            MANIFEST,
            TEST_VECTORS,
            *(name for name in (GRAPH, INT8_GRAPH) if name in self.manifest.graphs),
        ]

    def graph_for(self, precision: Precision) -> str | None:
        """The file that this precision is derived from, if the bundle has it."""
        name = INT8_GRAPH if precision == "int8" else GRAPH
        return name if name in self.manifest.graphs else None

    def read_graph(self, name: str) -> bytes:
        data = (self.folder / name).read_bytes()
        if hashlib.sha256(data).hexdigest() != self.manifest.graphs[name]:
            raise InputError(f"{self.folder / name} is damaged: it does not match the bundle's manifest.")
        return data

    def test_vectors(self) -> Arrays:
        """`pictures`, and each output as the original float32 model gave it."""
        with np.load(self.folder / TEST_VECTORS) as arrays:
            return dict(arrays)

    def __str__(self) -> str:
        return f"{self.manifest.name} ({self.manifest.fingerprint})"
