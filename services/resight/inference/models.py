"""The models of one process: each is loaded when first needed, and only once."""

import threading
from collections import defaultdict

from resight.errors import InputError
from resight.inference.bundle import MANIFEST, Bundle
from resight.inference.catalog import find_bundle
from resight.inference.detection import DetectionModel, Detectors
from resight.inference.embedding import EmbeddingModel
from resight.inference.engine import Engine, open_engine
from resight.inference.runtime import runtime_for
from resight.vocabulary import Precision


class Models:
    def __init__(self, device: str = "cpu", precision: Precision | None = None) -> None:
        self._device = device
        self._precision = precision
        self._engines: dict[str, Engine] = {}
        self._loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def detector(self, bundle: Bundle) -> DetectionModel:
        return DetectionModel(self._engine(bundle))

    def heavy_detector(self, bundle: Bundle) -> DetectionModel:
        """A light detector's teacher, or else the detector itself."""
        return self.detector(_teacher_of(bundle) if bundle.manifest.teacher else bundle)

    def detectors(self, bundle: Bundle) -> Detectors:
        return Detectors(
            self.heavy_detector(bundle), self.detector(bundle) if bundle.manifest.teacher else None
        )

    def embedder(self, bundle: Bundle) -> EmbeddingModel:
        return EmbeddingModel(self._engine(bundle))

    def _engine(self, bundle: Bundle) -> Engine:
        key = bundle.manifest.fingerprint
        with self._loading[key]:
            if key not in self._engines:
                self._engines[key] = open_engine(bundle, runtime_for(self._device), self._precision)
            return self._engines[key]


def _teacher_of(light: Bundle) -> Bundle:
    try:
        return find_bundle(light.manifest.teacher, "detector")
    except InputError as error:
        raise InputError(
            f"{light.folder} needs the detector that it was distilled from. {error} Put it back, or give "
            f'its new place as "teacher" in {light.folder / MANIFEST}.'
        ) from error
