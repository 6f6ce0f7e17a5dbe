"""A Hugging Face detector of the DETR family as a graph."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import transformers
from msgspec.structs import replace

from resight.boxes import overlaps
from resight.errors import InputError, ResightError
from resight.importing.layouts import DETR_BUDGET, SOFTMAX_THRESHOLDS
from resight.inference.agreement import disagreement
from resight.inference.bundle import DETECTOR_OUTPUTS, GRAPH, Arrays, Manifest
from resight.inference.fitting import stretched
from resight.pictures import Picture
from resight.samples import sample_subjects
from trainer.export.detr import KindDetector
from trainer.export.tracing import outputs_of, trace, write_test_vectors
from trainer.models.normalise import Normalise

_FEWEST_LAYERS = 3
_REGION = (96, 160)


def write_graph(name: str, folder: Path, pictures: Picture) -> Manifest:
    """Writes the float32 graph and its test vectors."""
    model = _load(name)
    manifest = Manifest(
        task="detector",
        name=Path(name).resolve().name if Path(name).is_dir() else name,
        licence="that of the model it was exported from",
        preprocessing=DETR_BUDGET,
        thresholds={kind: SOFTMAX_THRESHOLDS[kind] for kind in model.classes},
        classes=model.classes,
    )
    _shorten(model, manifest, pictures)
    write_test_vectors(folder, model, pictures, DETECTOR_OUTPUTS)
    onnx.save(trace(model, pictures, DETECTOR_OUTPUTS, any_size=True, optimise=True), folder / GRAPH)
    return replace(manifest, takes_regions=_takes_regions(model, manifest))


def _run(model: KindDetector, pictures: Picture) -> Arrays:
    return outputs_of(model, pictures, DETECTOR_OUTPUTS)


def _shorten(model: KindDetector, manifest: Manifest, pictures: Picture) -> None:
    """Keeps few decoder layers if they give the same boxes, as they do when each had a loss in training."""
    whole, expected = model.depth, _run(model, pictures)
    model.depth = min(whole, _FEWEST_LAYERS)
    telling = (expected["scores"] >= [*manifest.thresholds.values()]).any()
    if not telling or disagreement(manifest, expected, _run(model, pictures)):
        model.depth = whole


def _takes_regions(model: KindDetector, manifest: Manifest) -> bool:
    """Whether it finds most of the sample subjects in very small pictures."""
    kind, threshold = next(iter(manifest.thresholds.items()))
    subjects = sample_subjects(kind)
    outputs = _run(model, stretched((each.frame for each in subjects), *_REGION))
    found = [
        overlaps(each.box[None] / np.tile(each.frame.shape[1::-1], 2), boxes[scores[:, 0] >= threshold])
        for each, scores, boxes in zip(subjects, outputs["scores"], outputs["boxes"], strict=True)
    ]
    return bool(np.mean([overlap.max(initial=0) >= 0.5 for overlap in found]) > 2 / 3)


def _load(name: str) -> KindDetector:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # Not the Auto classes, which offer to run a repository's own code.
        config, _ = transformers.DetrConfig.get_config_dict(name)
        if config and config.get("model_type") != "detr":
            raise InputError(
                f"{name} is a {config.get('model_type')} model; only DETR detectors can be exported."
            )
        if config.get("position_embedding_type", "sine") != "sine":
            raise InputError(f"{name} has learned positions; only a DETR with sine ones can be exported.")
        processor = transformers.DetrImageProcessor.from_pretrained(name)
        detr: Any = transformers.DetrForObjectDetection
        model, loading = detr.from_pretrained(name, attn_implementation="eager", output_loading_info=True)
    except OSError as error:
        raise ResightError(
            f"Cannot get {name}: it is not cached, and huggingface.co did not supply it. Download "
            f"config.json, preprocessor_config.json and model.safetensors from https://huggingface.co/{name} "
            "into a folder, then pass --detector FOLDER or set RESIGHT_DETECTOR."
        ) from error
    if missing := sorted(loading["missing_keys"]):  # transformers would leave them random
        raise InputError(
            f"{name} is not a whole detector: it lacks {len(missing)} weights, such as {missing[0]}."
        )
    detector = KindDetector(model, Normalise(processor.image_mean, processor.image_std)).eval()
    if not detector.classes:
        raise InputError(f"{name} has no class for people or vehicles.")
    return detector
