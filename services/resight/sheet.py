"""A search's result as one picture: a card for each match, with the query beside it."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from resight.atomic import atomically
from resight.boxes import cut, from_xywh
from resight.pictures import Picture, decode_picture
from resight.results import Match, SearchResult
from resight.times import clock_text, local_text

_COLUMNS, _MAX_CARDS = 5, 100
_PANE_WIDTH, _PANE_HEIGHT, _GAP, _LINE = 104, 208, 10, 19
_CARD = (2 * _PANE_WIDTH + 3 * _GAP, _PANE_HEIGHT + 4 * _LINE + 3 * _GAP)
_PAPER, _CARD_PAPER, _INK, _FAINT, _LIKELY = "#14171c", "#232830", "#f2f4f7", "#9aa4b2", "#5fd38d"


def write_sheet(path: Path, picture: Picture | None, result: SearchResult) -> None:
    """`picture` is the whole query, unless that was a sighting. The file's suffix chooses the format."""
    query = {} if picture is None else {"Query": _pane(cut(picture, from_xywh(result.subject.box)))}
    cards = [_match_card(query, match, rank) for rank, match in enumerate(result.matches[:_MAX_CARDS], 1)]
    cards = cards or [_card(query, [("No likely match", _INK)])]
    columns, rows = min(len(cards), _COLUMNS), (len(cards) - 1) // _COLUMNS + 1
    width, height = _CARD[0] + _GAP, _CARD[1] + _GAP
    sheet = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), _PAPER)
    for place, card in enumerate(cards):
        sheet.paste(card, (_GAP + place % _COLUMNS * width, _GAP + place // _COLUMNS * height))
    with atomically(path) as draft:
        sheet.save(draft, quality=90)


def _pane(crop: Picture) -> Image.Image:
    return ImageOps.pad(Image.fromarray(crop), (_PANE_WIDTH, _PANE_HEIGHT), color=_CARD_PAPER)


def _match_card(query: dict[str, Image.Image], match: Match, rank: int) -> Image.Image:
    verdict = "likely" if match.likely else "unlikely"
    lines = [
        (f"#{rank}   score {match.score:.2f}, {verdict}", _LIKELY if match.likely else _FAINT),
        (
            f"{match.camera} at {clock_text(match.offset_seconds)}" if match.offset_seconds else match.camera,
            _INK,
        ),
        (local_text(match.first_seen), _FAINT),
    ]
    return _card(query | {"Sighting": _pane(decode_picture(match.thumbnail_jpeg))}, lines)


def _card(panes: dict[str, Image.Image], lines: list[tuple[str, str]]) -> Image.Image:
    card = Image.new("RGB", _CARD, _CARD_PAPER)
    draw, font = ImageDraw.Draw(card), ImageFont.load_default(14)
    for place, (title, pane) in enumerate(panes.items()):
        left = _GAP + place * (_PANE_WIDTH + _GAP)
        draw.text((left, _GAP), title, _FAINT, font)
        card.paste(pane, (left, _GAP + _LINE))
    for place, (text, colour) in enumerate(lines):
        draw.text((_GAP, 2 * _GAP + _PANE_HEIGHT + (place + 1) * _LINE), text, colour, font)
    return card
