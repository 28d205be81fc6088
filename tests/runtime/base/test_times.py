import random
from datetime import datetime, timedelta, timezone

import pytest

from t3a.base.errors import InputError
from t3a.base.times import parse_offset, parse_time, parse_times


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-31 18:05:09",
        "2024-01-31T18:05:09",
        "2024:01:31 18:05:09",
        "2024/1/31 18:05:09.000",
        "20240131_180509",
        "31/01/2024 18:05:09",
        "31.01.2024 18:05:09",
        "1/31/2024 6:05:09\u202fPM",
        "1/31/24 18:05:09",
        "31-Jan-24 18:05:09",
        "January 31, 2024, 6:05:09 p.m.",
    ],
)
def test_spellings(text):
    assert parse_time(text) == datetime(2024, 1, 31, 18, 5, 9)


def test_zones_fractions_and_midnight():
    assert parse_time("2024-01-31T18:05:09.25-03:30").isoformat() == "2024-01-31T18:05:09.250000-03:30"
    assert parse_time("2024-01-31 18:05-0700").isoformat() == "2024-01-31T18:05:00-07:00"
    assert parse_time("2024-01-31 18:05-07").isoformat() == "2024-01-31T18:05:00-07:00"
    assert parse_time("2024-01-31T18:05:09Z").tzinfo == timezone.utc
    assert parse_time("2024-01-31 12:05 AM") == parse_time("2024:01:31 24:05:00") == datetime(2024, 1, 31, 0, 5)


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "03/04/2024"], "line 0: '01/02/2024' could be 2 January 2024 or 1 February 2024"),
        (["2024-01-31", "01/02/2024"], "line 1: '01/02/2024' could be"),
        (["14/03/24"], "could be 24 March 2014 or 14 March 2024"),
        (["31/01/2024", "01/31/2024"], "line 1: .* in another order"),
        (["45322.75"], "serial number"),
        (["2024-02-30"], "not a date"),
        (["2024-01-31 24:00"], "not a date"),  # a camera means the start of that day, and a person its end
        (["05:09.0"], "not a date"),
    ],
)
def test_what_is_ambiguous_is_refused(texts, message):
    with pytest.raises(InputError, match=message):
        parse_times(texts, [f"line {at}" for at in range(len(texts))])


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y %H:%M", "%m/%d/%y %H:%M"])
def test_a_column_is_read_rightly_or_refused(spelling):
    rng = random.Random(0)
    read = 0
    for _ in range(200):
        moments = [datetime(2005, 1, 1) + timedelta(minutes=rng.randrange(10**7)) for _ in range(3)]
        moments += [datetime(1999, 12, 31)] * rng.randint(0, 1)
        try:
            found = parse_times([f"{moment:{spelling}}" for moment in moments], [""] * len(moments))
        except InputError:
            continue
        assert found == moments
        read += 1
    assert 80 < read < 200


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("+02:00", 2),
        ("2", 2),
        ("-7", -7),
        ("UTC\u22127", -7),
        ("-0330", -3.5),
        ("5,75", 5.75),
        ("Z", 0),
        ("2:00:00", 2),
    ],
)
def test_offsets(text, hours):
    assert parse_offset(text).utcoffset(None) == timedelta(hours=hours)


@pytest.mark.parametrize("text", ["", "5.30", "CET", "120", "25", "#NAME?"])
def test_unclear_offsets_are_refused(text):
    with pytest.raises(InputError, match="not an offset"):
        parse_offset(text)
