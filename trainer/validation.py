"""Checks a bundle's engines against the model they came from, and records the results in its manifest."""

from collections.abc import Callable, Sequence

import msgspec
import numpy as np
import torch

from resight.errors import InputError
from resight.inference.agreement import MIN_COSINE
from resight.inference.bundle import Bundle, Validation
from resight.inference.detection import DetectionModel
from resight.inference.embedding import EmbeddingModel
from resight.inference.engine import Engine, RefusedEngineError, open_engine, precisions_for
from resight.inference.runtime import Runtime
from resight.vocabulary import Precision
from trainer.datasets import Dataset
from trainer.datasets.labelled import Retrieval
from trainer.datasets.scenes import Search
from trainer.evaluation.embedding import Embed, embed_retrieval, embed_with
from trainer.evaluation.person_search import Find, detection_ap, find_all, find_with, served_detection_ap
from trainer.evaluation.retrieval import score
from trainer.models import Model
from trainer.models.coat.cascade import Coat

MAX_LOST_POINTS = 1.0
_COLLAPSED = 0.98  # mean similarity of all pairs

Comparison = Callable[[Engine], tuple[dict[str, float], list[str]]]  # gives figures and faults


def validate(
    bundle: Bundle, runtime: Runtime, comparisons: Sequence[Comparison] = ()
) -> dict[Precision, tuple[Validation, list[str]]]:
    """Each precision's result and faults. An engine must reproduce the test vectors, then pass the rest."""
    results = {}
    for precision in precisions_for(bundle, runtime):
        try:
            engine = open_engine(bundle, runtime, precision)
        except RefusedEngineError as error:
            findings: list[tuple[dict[str, float], list[str]]] = [({}, [str(error)])]
        else:
            findings = [compare(engine) for compare in comparisons]
        figures = {name: figure for found, _ in findings for name, figure in found.items()}
        faults = [fault for _, found in findings for fault in found]
        results[precision] = Validation(not faults, runtime.description, figures), faults
    return results


def require_same_shape(model: Model, bundle: Bundle) -> None:
    own = {} if isinstance(model, Coat) else msgspec.to_builtins(model.architecture)  # as a manifest has it
    if own | {"pretrained": None} != bundle.manifest.architecture | {"pretrained": None}:
        raise InputError(f"{bundle} is not of that run's architecture.")


def comparison_with(model: Model, dataset: Dataset, device: torch.device) -> Comparison:
    """On the set's development part."""
    if isinstance(model, Coat):
        return _detections(find_with(model, device), dataset.name, dataset.as_scenes().development)
    return _embeddings(embed_with(model, device), dataset.name, dataset.as_crops().development)


def _lost(measure: str, name: str, before: float, after: float) -> tuple[dict[str, float], list[str]]:
    figures = {f"{name} {measure}": round(after, 2), f"{name} {measure} in PyTorch": round(before, 2)}
    lost = before - after
    return figures, [f"It loses {lost:.1f} points of {measure} on {name}."] if lost > MAX_LOST_POINTS else []


def _embeddings(reference: Embed, name: str, retrieval: Retrieval) -> Comparison:
    original = embed_retrieval(reference, retrieval)
    before = score(*original, retrieval).mean_ap

    def compare(engine: Engine) -> tuple[dict[str, float], list[str]]:
        served = embed_retrieval(EmbeddingModel(engine).embed, retrieval)
        figures, faults = _lost("mAP", name, before, score(*served, retrieval).mean_ap)
        cosine = float(np.mean((original[1] * served[1]).sum(1)))
        if not cosine >= MIN_COSINE:
            faults.append(f"Its vectors on {name} have cosine {cosine:.3f} with PyTorch's.")
        if np.square(served[1].mean(0)).sum() > _COLLAPSED:
            faults.append(f"Its vectors on {name} have collapsed: everyone looks alike.")
        return {**figures, f"{name} cosine with PyTorch": round(cosine, 4)}, faults

    return compare


def _detections(reference: Find, name: str, search: Search) -> Comparison:
    found, _ = find_all(reference, search)
    before = detection_ap([(frame.boxes, frame.scores) for frame in found], search.scenes)
    return lambda engine: _lost(
        "detection AP", name, before, served_detection_ap(DetectionModel(engine), search)
    )


def record(bundle: Bundle, results: dict[Precision, Validation]) -> Bundle:
    validation = {**bundle.manifest.validation, **results}
    return Bundle.seal(bundle.folder, msgspec.structs.replace(bundle.manifest, validation=validation))
