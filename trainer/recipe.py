"""A recipe is everything that decides a training run, as a typed TOML file."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from resight.errors import InputError

RECIPES = Path(__file__).parent / "recipes"

Count = Annotated[int, msgspec.Meta(ge=1)]
Several = Annotated[int, msgspec.Meta(ge=2)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Architecture(Section, frozen=True):
    backbone: str  # a timm vision transformer
    height: Count
    width: Count
    pretrained: bool = True
    drop_path: Share = 0.0


class Batches(Section, frozen=True):
    identities: Several
    pictures: Several  # of each identity


class Augmentation(Section, frozen=True):
    shift: Share  # of each side
    zoom: Share
    colour: Share  # how far brightness, contrast, saturation and white balance may move
    erase: Share  # of the pictures


class Losses(Section, frozen=True):
    label_smoothing: Share
    triplet_margin: Amount
    triplet_weight: Amount


class Schedule(Section, frozen=True):
    epochs: Count
    learning_rate: Amount
    head_learning_rate: Amount
    layer_decay: Share  # each block learns at this share of the next one's rate
    weight_decay: Amount
    warmup: Share  # of the run


class Recipe(Section, frozen=True):
    description: str
    seed: int
    model: Architecture
    batches: Batches
    augmentation: Augmentation
    losses: Losses
    schedule: Schedule


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Reads a built-in recipe or a file, then applies overrides such as `schedule.epochs=5`."""
    path = RECIPES / f"{name}.toml" if name in recipe_names() else Path(name)
    if not path.is_file():
        raise InputError(
            f"There is no recipe {name}; give a TOML file or one of: {', '.join(recipe_names())}."
        )
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        for override in overrides:
            _apply(values, override)
        return msgspec.convert(values, Recipe, strict=False)
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"The recipe {name} is not valid: {error}") from error


def _apply(values: dict[str, Any], override: str) -> None:
    key, equals, value = override.partition("=")
    section, _, field = key.rpartition(".")
    table = values.get(section) if section else values
    if not equals or not isinstance(table, dict):
        raise InputError(f"--set {override} should name a recipe's key, as in --set schedule.epochs=5.")
    table[field] = value
