"""Which of a detector's classes are people, and which are vehicles."""

import ast
import json
from dataclasses import dataclass
from pathlib import Path

from resight.errors import InputError
from resight.vocabulary import Kind

KIND_CLASSES: dict[Kind, set[str]] = {
    "person": {"person", "pedestrian", "people"},
    "vehicle": {"vehicle", "car", "van", "bus", "truck", "motorcycle", "motorbike"},
}
# COCO has 80 classes, or 91 with the gaps in its own numbering. Only these few matter here.
_COCO_START = ["person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck"]
COCO_80 = [*_COCO_START, *[""] * 72]
COCO_91 = ["", *_COCO_START, *[""] * 82]


@dataclass(frozen=True)
class Classes:
    places: dict[Kind, list[int]]
    names: dict[Kind, list[str]]

    @classmethod
    def among(cls, names: list[str]) -> Classes:
        places = {
            kind: found
            for kind, known in KIND_CLASSES.items()
            if (found := [place for place, name in enumerate(names) if name.lower() in known])
        }
        if not places:
            known_names = ", ".join(sorted(set().union(*KIND_CLASSES.values())))
            raise InputError(
                f"No class is a person or a vehicle; in --classes, use one of these names: {known_names}."
            )
        return cls(places, {kind: sorted({names[place] for place in own}) for kind, own in places.items()})


def read_classes(given: str) -> list[str]:
    """From names between commas, a file with a name on each line, or a Hugging Face `config.json`."""
    path = Path(given)
    if "," in given or not (path.suffix or path.is_file()):
        return [name.strip() for name in given.split(",")]
    try:
        text = path.read_text("utf-8-sig")
        if path.suffix != ".json":
            return [line.strip() for line in text.rstrip().splitlines()]
        return _in_order(json.loads(text)["id2label"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} must hold a class on each line, or be JSON with `id2label`.") from error


def recorded_classes(metadata: dict[str, str]) -> list[str] | None:
    """Ultralytics records them in the file, as Python writes a dict or a list."""
    if "names" not in metadata:
        return None
    try:
        return _in_order(ast.literal_eval(metadata["names"]))
    except (ValueError, SyntaxError, TypeError) as error:
        raise InputError("The classes that the model records cannot be read; give --classes.") from error


def _in_order(names: object) -> list[str]:
    if isinstance(names, list):
        return [str(name) for name in names]
    if not isinstance(names, dict):
        raise TypeError(names)
    numbered = {int(place): str(name) for place, name in names.items()}
    return [numbered.get(place, "") for place in range(max(numbered) + 1)]
