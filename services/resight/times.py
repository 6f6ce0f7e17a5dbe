"""Moments as people type and read them. A time without a zone is in the machine's own."""

from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from resight.errors import InputError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEARS = range(1900, 2200)  # nanoseconds in 64 bits end in 2262


def parse_time(value: date | str, *, end_of_day: bool = False) -> datetime:
    """A date alone stands for its first moment, or with `end_of_day` for its last."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = date.fromisoformat(value.strip())
    if isinstance(value, date) and not isinstance(value, datetime):
        value = datetime.combine(value, time.max if end_of_day else time.min)
    try:
        moment = datetime.fromisoformat(value.strip().upper()) if isinstance(value, str) else value
    except ValueError:
        raise InputError(
            f"{value!r} is not a time; write it like 2027-01-05, '2027-01-05 14:30' or 2027-01-05T14:30:00Z."
        ) from None
    if moment.year not in _YEARS:
        raise InputError(f"The time {value} is not between the years {_YEARS[0]} and {_YEARS[-1]}.")
    return moment.astimezone(UTC)


def to_nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


TIMES_NS = range(*(to_nanoseconds(datetime(year, 1, 1, tzinfo=UTC)) for year in (_YEARS.start, _YEARS.stop)))


def local_text(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z}"


def clock_text(seconds: float) -> str:
    """A length of time as a video player shows it: 0:07, 12:30, 1:02:03."""
    minutes, rest = divmod(max(0, round(seconds)), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
