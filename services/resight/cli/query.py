"""How `search`, `route` and `watch add` are told whom to look for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from resight.errors import AmbiguousPictureError, InputError

if TYPE_CHECKING:
    from resight.results import Subject

Images = Annotated[
    list[Path] | None,
    typer.Argument(metavar="IMAGE...", help="A crop or a photograph; or several, of the same subject."),
]
Sightings = Annotated[
    list[str] | None, typer.Option("--sighting", metavar="ID", help="A sighting of the subject. Repeatable.")
]
Rejected = Annotated[
    list[str] | None, typer.Option("--reject", metavar="ID", help="Leave this sighting out. Repeatable.")
]
Box = Annotated[
    str | None, typer.Option(metavar="X,Y,W,H", help="Look for this part of the first picture, in pixels.")
]
Crop = Annotated[bool, typer.Option("--crop", help="Look for the whole picture.")]


def parse_box(text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        x, y, width, height = map(float, text.strip("[]() ").replace(",", " ").split())
    except ValueError:
        raise InputError(f"--box takes four numbers, as in --box 120,40,60,180; it got {text!r}.") from None
    return x, y, width, height


def box_text(subject: Subject) -> str:
    return ",".join(f"{value:.0f}" for value in subject.box)


@contextmanager
def offering_boxes(images: list[Path]) -> Iterator[None]:
    """Turns the refusal of a picture of several into the options that would work."""
    try:
        yield
    except AmbiguousPictureError as error:
        choices = "".join(f"\n  --box {box_text(each):<22} {each.kind}" for each in error.subjects)
        raise InputError(
            f"{images[0]} shows {len(error.subjects)} people or vehicles. "
            f"Add one of these (from left to right), or --crop:{choices}"
        ) from error
