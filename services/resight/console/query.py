"""Whom the search page asks for: its picture, and what the operator has said of the matches."""

from dataclasses import dataclass
from typing import Self, TypedDict

from resight.console.cards import Card
from resight.console.visit import Visit
from resight.errors import InputError
from resight.vocabulary import KINDS, Kind


class Likeness(TypedDict):
    """The arguments that a search, a route and a watch have in common."""

    sightings: list[str]
    box: list[float] | None
    crop: bool
    kind: Kind | None
    cameras: list[str]


@dataclass(frozen=True)
class Query:
    pictures: list[bytes]
    likeness: Likeness
    confirmed: list[Card]
    rejected: list[str]

    @classmethod
    def of(cls, visit: Visit) -> Self:
        undone = visit.text("undo")
        rejected = [] if undone == "rejections" else [*dict.fromkeys(visit.texts("rejected"))]
        cards = map(Card.from_field, visit.texts("confirmed"))
        confirmed = {card.id: card for card in cards if card.id not in (undone, *rejected)}
        picture, subject = visit.file("picture"), visit.text("subject")
        if not (picture or confirmed):
            raise InputError("Choose a picture of the person or vehicle first.")
        if picture and not subject:
            raise InputError("Choose whom to look for in the picture.")
        kind, _, corners = subject.partition(":")  # as in person:10,20,30,40
        try:
            box = [*map(float, corners.split(","))] if picture and corners else None
        except ValueError:
            raise InputError("A box is four numbers: x, y, width and height.") from None
        likeness = Likeness(
            sightings=[*confirmed],
            box=box,
            crop=bool(picture) and box is None,
            kind=next((each for each in KINDS if each == kind), None),
            cameras=visit.texts("camera"),
        )
        return cls([picture] if picture else [], likeness, [*confirmed.values()], rejected)
