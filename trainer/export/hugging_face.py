"""A Hugging Face detector of the DETR family as a graph."""

from pathlib import Path

import onnx
import torch
import transformers
from torch import Tensor, nn

from resight.errors import InputError, ResightError
from resight.inference.bundle import GRAPH
from resight.pictures import Picture
from resight.vocabulary import Kind
from trainer.export.tracing import trace, write_test_vectors
from trainer.models.normalise import Normalise

_CLASSES: dict[Kind, set[str]] = {
    "person": {"person", "pedestrian"},
    "vehicle": {"car", "van", "bus", "truck", "motorcycle", "motorbike"},
}
_OUTPUTS = ("scores", "boxes")


class KindDetector(nn.Module):
    """Sums the probabilities of a kind's classes: a van is a vehicle even when torn between car and truck."""

    membership: Tensor

    def __init__(self, model: transformers.PreTrainedModel, normalise: Normalise) -> None:
        super().__init__()
        self.normalise = normalise
        self.model = model
        labels = [str(label).lower() for _, label in sorted((model.config.id2label or {}).items())]
        known = {kind: sorted(names.intersection(labels)) for kind, names in _CLASSES.items()}
        self.classes = {kind: names for kind, names in known.items() if names}
        rows = [[label in names for names in self.classes.values()] for label in [*labels, "no object"]]
        self.register_buffer("membership", torch.tensor(rows, dtype=torch.float32))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        output = self.model(pixel_values=self.normalise(pictures))
        centres, sizes = output.pred_boxes.chunk(2, -1)
        scores = (output.logits.softmax(-1)[..., None] * self.membership).sum(-2)
        return scores, torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def write_graph(name: str, folder: Path, pictures: Picture) -> dict[Kind, list[str]]:
    """Writes the float32 graph and its test vectors. Returns what the model calls each kind."""
    model = _load(name)
    write_test_vectors(folder, model, pictures, _OUTPUTS)
    onnx.save(trace(model, pictures, _OUTPUTS, any_size=True, optimise=True), folder / GRAPH)
    return model.classes


def _load(name: str) -> KindDetector:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        config = transformers.AutoConfig.from_pretrained(name)
        if config.model_type != "detr":
            raise InputError(f"{name} is a {config.model_type} model; only DETR detectors can be exported.")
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
