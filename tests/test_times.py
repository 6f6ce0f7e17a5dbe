import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resight.errors import InputError
from resight.times import local_text, parse_time


@pytest.fixture(autouse=True, scope="module")
def in_paris():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-05 14:30", "2027-1-5  14.30", "2027/01/05, 14:30:00", "2027-01-05 2:30 pm"),
        *("20270105143000", "20270105T1430", "2027-01-05_14-30-00", "2027-01-05t13:30:00.000z"),
        *(
            "2027-01-05 13:30 UTC",
            "2027-01-05 14:30:00 CET",
            "2027-01-05 8:30 -5",
            "2027-01-05 19:00 GMT+5:30",
        ),
        *("2027-01-05T19:00:00+0530", "2027-01-05 22:30 Asia/Tokyo"),
    ],
)
def test_ways_to_write_one_moment(text):
    assert parse_time(text) == datetime(2027, 1, 5, 13, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("day", "first", "last"),
    [("2027-03-28", "03-27T23", "03-28T21"), ("2027-01-05+03:00", "01-04T21", "01-05T20"),
     ("2027-09-05 America/Santiago", "09-05T04", "09-06T02")],
)  # fmt: skip
def test_a_date_covers_its_day_however_long_that_is(day, first, last):
    assert parse_time(day).isoformat() == f"2027-{first}:00:00+00:00"
    assert parse_time(day, end_of_day=True).isoformat() == f"2027-{last}:59:59.999999+00:00"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("2027-10-31 02:30", r"comes twice.*02:30:00\+02:00.*02:30:00\+01:00"),
        ("2027-03-28 02:30", "never comes"),
        ("2027-01-05 14:30 CST", "not a known zone"),
        ("2027-01-05 14:30 Europe/Nowhere", "not a known zone"),
        ("0001-01-01", "between the years"),
        *((text, "not a time") for text in ("05/01/2027", "14:30", "2027-02-30", "2027-01-05 14-05")),
    ],
)
def test_what_could_mean_several_moments_or_none_is_refused(text, complaint):
    with pytest.raises(InputError, match=complaint):
        parse_time(text)


@pytest.mark.parametrize("hour", [0, 1])
def test_a_printed_time_reads_back_even_in_the_repeated_hour(hour):
    moment = datetime(2027, 10, 31, hour, 30, tzinfo=UTC)
    assert parse_time(local_text(moment)) == moment


@given(st.from_regex(r"(2027|9999|0000)[-/]?[01][0-9][-/]?[0-3][0-9][-+:., T0-9PMZ/]{0,16}", fullmatch=True))
def test_any_text_is_a_moment_or_an_input_error(text):
    try:
        moment = parse_time(text)
    except InputError:
        return
    assert abs(moment.year - 2027) <= 1
