"""A Hugging Face detector of the DETR family as a graph."""

from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from msgspec.structs import replace

from resight.boxes import overlaps
from resight.errors import InputError, ResightError
from resight.inference.agreement import disagreement
from resight.inference.bundle import GRAPH, Arrays, Manifest, Preprocessing
from resight.pictures import Picture, resize
from resight.samples import sample_subjects
from resight.vocabulary import Kind
from trainer.export.detr import KindDetector
from trainer.export.tracing import trace, write_test_vectors
from trainer.models.normalise import Normalise

_OUTPUTS = ("scores", "boxes")
_THRESHOLDS: dict[Kind, float] = {"person": 0.9, "vehicle": 0.75}
_FEWEST_LAYERS = 3
_REGION = (96, 160)


def write_graph(name: str, folder: Path, pictures: Picture, preprocessing: Preprocessing) -> Manifest:
    """Writes the float32 graph and its test vectors."""
    model = _load(name)
    manifest = Manifest(
        task="detector",
        name=Path(name).resolve().name if Path(name).is_dir() else name,
        licence="that of the model it was exported from",
        preprocessing=preprocessing,
        thresholds={kind: _THRESHOLDS[kind] for kind in model.classes},
        classes=model.classes,
    )
    _shorten(model, manifest, pictures)
    write_test_vectors(folder, model, pictures, _OUTPUTS)
    onnx.save(trace(model, pictures, _OUTPUTS, any_size=True, optimise=True), folder / GRAPH)
    return replace(manifest, takes_regions=_takes_regions(model, manifest))


@torch.inference_mode()
def _run(model: KindDetector, pictures: Picture) -> Arrays:
    results = zip(*(model(torch.from_numpy(picture[None])) for picture in pictures), strict=True)
    return {name: torch.cat(parts).numpy() for name, parts in zip(_OUTPUTS, results, strict=True)}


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
    outputs = _run(model, np.stack([resize(s.frame, height=_REGION[0], width=_REGION[1]) for s in subjects]))
    found = [
        overlaps(each.box[None] / np.tile(each.frame.shape[1::-1], 2), boxes[scores[:, 0] >= threshold])
        for each, scores, boxes in zip(subjects, outputs["scores"], outputs["boxes"], strict=True)
    ]
    return bool(np.mean([overlap.max(initial=0) >= 0.5 for overlap in found]) > 2 / 3)


def _load(name: str) -> KindDetector:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name)
        if config.model_type != "detr":
            raise InputError(f"{name} is a {config.model_type} model; only DETR detectors can be exported.")
        if config.position_embedding_type != "sine":
            raise InputError(f"{name} has learned positions; only a DETR with sine ones can be exported.")
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        model = transformers.AutoModelForObjectDetection.from_pretrained(name, attn_implementation="eager")
    except OSError as error:
        raise ResightError(
            f"Cannot get {name}: it is not cached, and huggingface.co did not supply it. Download "
            f"config.json, preprocessor_config.json and model.safetensors from https://huggingface.co/{name} "
            "into a folder, then pass --detector FOLDER or set RESIGHT_DETECTOR."
        ) from error
    detector = KindDetector(model, Normalise(processor.image_mean, processor.image_std)).eval()
    if not detector.classes:
        raise InputError(f"{name} has no class for people or vehicles.")
    return detector
