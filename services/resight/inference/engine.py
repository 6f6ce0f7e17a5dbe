"""An engine is a bundle compiled for one device, checked against its test vectors, and cached."""

import hashlib
import logging
import threading
from pathlib import Path

import numpy as np

from resight.atomic import atomically
from resight.errors import ResightError
from resight.inference.agreement import disagreement
from resight.inference.bundle import Arrays, Bundle
from resight.inference.cache import cache_folder
from resight.inference.runtime import Runtime, Session
from resight.pictures import Picture
from resight.vocabulary import Precision

log = logging.getLogger(__name__)


class RefusedEngineError(ResightError):
    """An engine did not reproduce its bundle's test vectors."""


class Engine:
    """Runs batches of any size, from any thread."""

    def __init__(self, bundle: Bundle, precision: Precision, session: Session) -> None:
        self.bundle = bundle
        self.precision = precision
        self._session = session
        self._lock = threading.Lock()

    def run(self, pictures: Picture) -> Arrays:
        count, fixed = len(pictures), self.bundle.manifest.fixed_batch
        step = fixed or self._session.max_batch
        if fixed and count % fixed:
            pictures = np.resize(pictures, (count + -count % fixed, *pictures.shape[1:]))
        parts = []
        for start in range(0, len(pictures), step):
            with self._lock:
                parts.append(self._session.run(pictures[start : start + step]))
        return {name: np.concatenate([part[name] for part in parts])[:count] for name in parts[0]}

    def check(self) -> None:
        expected = self.bundle.test_vectors()
        if reason := disagreement(self.bundle.manifest, expected, self.run(expected["pictures"])):
            raise RefusedEngineError(f"The {self.precision} engine of {self.bundle} is refused: {reason}.")


def precisions_for(bundle: Bundle, runtime: Runtime) -> list[Precision]:
    return [precision for precision in runtime.precisions if bundle.graph_for(precision)]


def open_engine(bundle: Bundle, runtime: Runtime, precision: Precision | None = None) -> Engine:
    """Opens the given precision, or else the fastest one that holds the bundle's accuracy here."""
    offered = precisions_for(bundle, runtime)
    if precision is not None:
        if precision not in offered:
            raise ResightError(f"{bundle} cannot run in {precision} here; it can in {', '.join(offered)}.")
        return _open(bundle, runtime, precision)
    failed = {name for name, result in bundle.manifest.validation.items() if not result.passed}
    for reduced in offered[:-1]:
        refusal = _engine_path(bundle, runtime, reduced).with_suffix(".refused")
        if reduced not in failed and not refusal.exists():
            try:
                return _open(bundle, runtime, reduced)
            except RefusedEngineError as error:
                log.warning("%s A higher precision is used instead.", error)
                refusal.write_text(f"{error}\n")
    return _open(bundle, runtime, offered[-1])


def _open(bundle: Bundle, runtime: Runtime, precision: Precision) -> Engine:
    path = _engine_path(bundle, runtime, precision)
    if path.exists():
        return Engine(bundle, precision, runtime.load(bundle, precision, path))
    log.info("Compiling %s in %s for this device, once.", bundle.manifest.name, precision)
    with atomically(path) as draft:
        draft.write_bytes(runtime.compile(bundle, precision))
        engine = Engine(bundle, precision, runtime.load(bundle, precision, draft))
        engine.check()
    return engine


def _engine_path(bundle: Bundle, runtime: Runtime, precision: Precision) -> Path:
    inputs = repr((bundle.manifest.graphs, runtime.description))
    digest = hashlib.sha256(inputs.encode()).hexdigest()[:16]
    return cache_folder() / "engines" / f"{bundle.manifest.fingerprint}-{precision}-{digest}.engine"
