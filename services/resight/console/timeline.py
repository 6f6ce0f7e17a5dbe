"""Lays sightings out by camera and time. Places are percentages of the width."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from resight.console.cards import Card

_PICTURE = 7.0  # the room that one needs on a tablet
_TICKS = 5


@dataclass(frozen=True)
class Mark:
    card: Card
    left: float
    width: float  # of its time in view
    row: int  # below those that it would cover


@dataclass(frozen=True)
class Timeline:
    lanes: dict[str, list[Mark]]  # by camera, in the order of first appearance
    ticks: list[tuple[float, datetime]]
    days: bool  # whether the ticks need their dates


def timeline_of(cards: Sequence[Card]) -> Timeline | None:
    if not cards:
        return None
    start = min(card.first_seen for card in cards)
    length = max(max(card.last_seen for card in cards) - start, timedelta(seconds=_TICKS - 1))
    scale = 100 - _PICTURE

    lanes: dict[str, list[Mark]] = {}
    for card in sorted(cards, key=lambda card: card.first_seen):
        lane = lanes.setdefault(card.camera, [])
        left = scale * ((card.first_seen - start) / length)
        taken = {mark.row for mark in lane if mark.left + max(mark.width, _PICTURE) > left}
        row = min(set(range(len(taken) + 1)) - taken)
        lane.append(Mark(card, left, scale * ((card.last_seen - card.first_seen) / length), row))
    shares = [tick / (_TICKS - 1) for tick in range(_TICKS)]
    ticks = [(scale * share, start + length * share) for share in shares]
    return Timeline(lanes, ticks, length > timedelta(hours=12))
