"""A sighting as the search page shows it."""

from datetime import datetime
from typing import Annotated, Literal, Self

import msgspec

from resight.errors import InputError
from resight.results import Match, PicturedSighting, Stop

_Moment = Annotated[datetime, msgspec.Meta(tz=True)]


class Card(msgspec.Struct, frozen=True):
    """The page keeps the confirmed ones, so any server can refine a search without reading them again."""

    id: str
    camera: str
    first_seen: _Moment
    last_seen: _Moment
    jpeg: bytes
    verdict: Literal["confirmed", "likely", "possible", "weak", "seen"]
    score: float | None = None

    @classmethod
    def of(cls, each: Match | PicturedSighting) -> Self:
        seen = each.sighting_id, each.camera, each.first_seen, each.last_seen
        if isinstance(each, PicturedSighting):
            return cls(*seen, each.crop_jpegs[0], "seen")
        if isinstance(each, Stop) and each.confirmed:
            return cls(*seen, each.thumbnail_jpeg, "confirmed")
        doubt: Literal["possible", "weak"] = "possible" if isinstance(each, Stop) else "weak"
        return cls(*seen, each.thumbnail_jpeg, "likely" if each.likely else doubt, each.score)

    @classmethod
    def from_field(cls, value: str) -> Self:
        try:
            return msgspec.json.decode(value, type=cls)
        except msgspec.DecodeError:
            raise InputError("A confirmed sighting is damaged; start a new search.") from None

    def as_confirmed_field(self) -> str:
        return msgspec.json.encode(msgspec.structs.replace(self, verdict="confirmed", score=None)).decode()
