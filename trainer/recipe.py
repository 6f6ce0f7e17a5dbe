"""A recipe is everything that decides a training run, as a typed TOML file."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from resight.errors import InputError

RECIPES = Path(__file__).parent / "recipes"

Count = Annotated[int, msgspec.Meta(ge=1)]
Several = Annotated[int, msgspec.Meta(ge=2)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Network(Section, frozen=True, tag_field="family", tag=str.lower):
    backbone: str  # its name in timm
    height: Count
    width: Count
    pretrained: bool = True


class Transformer(Network, frozen=True):
    drop_path: Share = 0.0


class Convolutional(Network, frozen=True):
    last_stride: Literal[1, 2] = 1


class Baseline(Convolutional, frozen=True):
    pass


class Csda(Convolutional, frozen=True):
    instance_norm: bool = True
    attention: bool = True


class Dffrrid(Convolutional, frozen=True):
    part_channels: Count = 256


class Vehicle(Convolutional, frozen=True):
    pyramid_channels: Annotated[int, msgspec.Meta(ge=16)] = 256
    mix_chance: Share = 0.5  # of EFDMix, at each of its two places


class Scpnet(Convolutional, frozen=True):
    bands: Count = 4
    narrowing: Count = 1  # each group has the backbone's channels divided by this
    dropout: Share = 0.75


class Coat(Network, frozen=True):
    """`height` and `width` are those of a whole frame."""

    anchor_sizes: Annotated[tuple[Count, ...], msgspec.Meta(min_length=1)] = (32, 64, 128, 256, 512)
    head_channels: Annotated[int, msgspec.Meta(ge=32, multiple_of=32)] = 512
    grid: Several = 14  # tokens along each side of a box
    sampled_boxes: Annotated[int, msgspec.Meta(ge=4)] = 128  # from each frame, for each step, in training
    training_proposals: tuple[Count, Count] = (12000, 2000)  # before and after suppression
    proposals: tuple[Count, Count] = (6000, 300)
    people: Count = 100  # the most boxes that go on from the first step


class Light(Network, frozen=True):
    """For `distil` alone. `height` and `width` are those of the smallest mosaic that it trains on."""

    stages: Several = 5  # of the backbone that are kept
    head_channels: Count = 32


Architecture = Transformer | Baseline | Csda | Dffrrid | Vehicle | Scpnet | Coat | Light


class Batches(Section, frozen=True):
    identities: Several = 16
    pictures: Several = 4  # of each identity
    epoch: Literal["pictures", "identities"] = "pictures"  # what an epoch draws as many of as there are
    frames: Count = 3  # instead of the above, for person search; for `distil`, of the smallest mosaics


class Augmentation(Section, frozen=True):
    """Half of the pictures are always mirrored."""

    shift: Share = 0.0  # of each side
    zoom: Share = 0.0
    colour: Share = 0.0  # how far brightness, contrast, saturation and white balance may move
    light: Share = 0.0  # how far gamma and uneven exposure may move, as logarithms
    tilt: Share = 0.0  # how far the middle may move down, as when seen from above, in half heights
    background: Share = 0.0  # of the pictures, whose background is replaced; it downloads DINOv2
    grey: Share = 0.0  # of the pictures
    focus: Share = 0.0  # of the pictures, which are blurred or sharpened
    upper_body: Share = 0.0  # of the pictures, which keep only their top
    erase: Share = 0.0  # of the pictures
    patch: Share = 0.0  # of the pictures, which get a piece of another


class Losses(Section, frozen=True):
    """Weights, then settings. A loss with several heads is their sum."""

    cross_entropy: Amount = 0.0
    smoothed_cross_entropy: Amount = 0.0
    cosine_margin: Amount = 0.0
    triplet: Amount = 0.0
    centre: Amount = 0.0
    tuplet: Amount = 0.0
    alignment: Amount = 0.0
    orthogonality: Amount = 0.0
    box_regression: Amount = 0.0
    instance_matching: Amount = 0.0
    cluster_contrast: Amount = 0.0  # for `adapt` alone
    box_quality: Amount = 0.0  # for `distil` alone
    label_smoothing: Share = 0.1
    triplet_margin: Amount = 0.3
    # Takes the batch's mean from what classifiers see. After a ReLU all vectors share a direction, along
    # which Adam's steps only favour the identities seen last; a short run does not recover from that.
    centred_classifiers: bool = False
    unlabelled_queue: Annotated[int, msgspec.Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if not self.weights():
            raise ValueError("give at least one loss a weight")

    def weights(self) -> dict[str, float]:
        """Those above zero, by name."""
        names = self.__struct_fields__[: self.__struct_fields__.index("label_smoothing")]
        return {name: getattr(self, name) for name in names if getattr(self, name)}


class Schedule(Section, frozen=True):
    optimiser: Literal["adam", "adamw", "sgd"]
    epochs: Count
    learning_rate: Amount  # of the backbone
    head_learning_rate: Amount
    weight_decay: Amount
    layer_decay: Share = 1.0  # each block of a transformer learns at this share of the next one's rate
    warmup_epochs: Amount = 0.0
    warmup_from: Share = 0.0  # of the rate
    drops: tuple[Count, ...] = ()  # epochs at which the rate falls tenfold; without any, it follows a cosine
    max_gradient_norm: Amount = 0.0  # 0 for no limit


class Recipe(Section, frozen=True):
    description: str
    model: Architecture
    losses: Losses
    schedule: Schedule
    batches: Batches = Batches()
    augmentation: Augmentation = Augmentation()
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    train_on_development: bool = False  # as papers do; no part is then left to choose or calibrate on

    def __post_init__(self) -> None:
        if self.schedule.layer_decay < 1 and not isinstance(self.model, Transformer):
            raise ValueError("schedule.layer_decay is for the transformer family")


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
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"The recipe {name} is not valid: {error}") from error


def _apply(values: dict[str, Any], override: str) -> None:
    key, equals, value = override.partition("=")
    section, _, field = key.rpartition(".")
    table = values.setdefault(section, {}) if section else values
    if not equals or not isinstance(table, dict):
        raise InputError(f"--set {override} should name a recipe's key, as in --set schedule.epochs=5.")
    table[field] = tomllib.loads(f"list = {value}")["list"] if value.startswith("[") else value
