"""Moments as people type and read them. A time without a zone is in the machine's own."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from resight.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(1900, 2200)  # nanoseconds in 64 bits end in 2262
# The year comes first, since 01/02/2027 is another day in another country.
_WRITTEN = re.compile(
    r"""(?P<year>\d{4}) (?: [-/.] (?P<month>\d\d?) [-/.] (?P<day>\d\d?) (?!\d) | (?P<mmdd>\d{4}) )
    (?: [T_,\s]* (?P<clock> \d{6} (?:[.,]\d+)? | \d{4} | \d\d-\d\d-\d\d
                          | \d\d? (?: [:.]\d\d (?: [:.]\d\d (?:[.,]\d+)? )? | (?!-) ) )
        \s* (?P<half>[AP]M\b)? )?
    \s* (?: (?:UTC|GMT)? (?P<offset> [+-] \d\d? (?: :?\d\d )? ) | (?P<zone> [A-Z] [\w/+-]* ) )?""",
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)


def parse_time(value: date | str, *, end_of_day: bool = False) -> datetime:
    """A date alone stands for its first moment, or with `end_of_day` for its last."""
    whole_day = time.max if end_of_day else time.min
    if isinstance(value, str):
        return _read(value, whole_day).astimezone(UTC)
    if not isinstance(value, date):
        raise InputError(f"A time is a datetime, a date or text, not {type(value).__name__}.")
    moment = value if isinstance(value, datetime) else datetime.combine(value, whole_day)
    return _in_range(moment).astimezone(UTC)


def _read(text: str, whole_day: time) -> datetime:
    refusal = InputError(
        f"{text!r} is not a time; write it like 2027-01-05, '2027-01-05 14:30' or 2027-01-05T14:30:00Z."
    )
    if not (parts := _WRITTEN.fullmatch(" ".join(text.split()))):
        raise refusal
    day = parts["year"] + (parts["mmdd"] or parts["month"].zfill(2) + parts["day"].zfill(2))
    try:
        clock = _iso_clock(parts["clock"], parts["half"]) if parts["clock"] else whole_day.isoformat()
        offset = re.sub(r"(?<=[+-])(?=\d(:?\d\d)?$)", "0", parts["offset"] or "")
        moment = _in_range(datetime.fromisoformat(f"{day}T{clock}{offset}"))
    except ValueError:
        raise refusal from None
    if moment.tzinfo:
        return moment
    if (name := parts["zone"]) and (own := [each for each in _readings(moment, None) if _bears(each, name)]):
        return own[0]
    zone = _zone(name) if name else None
    if not parts["clock"]:  # where clocks change at midnight, a day still has a first and a last moment
        return moment.replace(tzinfo=zone, fold=whole_day == time.max)
    match _readings(moment, zone):
        case [only]:
            return only
        case [first, second]:
            raise InputError(
                f"{text!r} comes twice, as the clocks go back; "
                f"write {first.isoformat()} for the first or {second.isoformat()} for the second."
            )
        case _:
            raise InputError(f"{text!r} never comes, as the clocks skip it; add an offset, such as +01:00.")


def _iso_clock(clock: str, half: str | None) -> str:
    hour, rest = re.findall(r"(\d\d?)(.*)", clock)[0]
    if half:
        hour = datetime.strptime(hour + half, "%I%p").hour
    return f"{int(hour):02}" + (rest if rest[:1].isdigit() else re.sub(r"[-:.]", ":", rest, count=2))


def _readings(wall: datetime, zone: tzinfo | None) -> list[datetime]:
    """The moments at which the zone's clocks show this: none or two when they are changed."""
    moments = sorted({wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1)})
    shown = (moment.astimezone(zone) for moment in moments)
    return [each for each in shown if each.replace(tzinfo=None) == wall]


def _bears(moment: datetime, abbreviation: str) -> bool:
    return (moment.tzname() or "").upper() == abbreviation.upper()


def _zone(name: str) -> tzinfo:
    """Abbreviations other than the machine's own are refused: CST and IST each name three zones."""
    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    if "/" in name:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    raise InputError(
        f"{name!r} is not a known zone, nor this machine's on that day; write it like +01:00 or Europe/Paris."
    )


def _in_range(moment: datetime) -> datetime:
    if moment.year not in _YEARS:
        raise InputError(f"The time {moment} is not between the years {_YEARS[0]} and {_YEARS[-1]}.")
    return moment


def to_nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


TIMES_NS = range(*(to_nanoseconds(datetime(year, 1, 1, tzinfo=UTC)) for year in (_YEARS.start, _YEARS.stop)))


def local_text(moment: datetime, zone: tzinfo | None = None) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"


def clock_text(seconds: float) -> str:
    """A length of time as a video player shows it: 0:07, 12:30, 1:02:03."""
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
