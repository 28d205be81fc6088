import random

import pytest

from t3a import InputError
from t3a.base.durations import parse_shift, shift_text

SHIFTS = {
    "+1h": 3600, "1 Hour": 3600, "-1h30m": -5400, "\u22121,5 h": -5400, "+01:00": 3600, "-0:00:30": -30, "0": 0,
    "2 days, 3 hrs": 183600, "1d 02:00:00": 93600, "-3600": -3600, "PT1H": 3600, "-P1DT30M": -88200, "90min": 5400,
    "2000-01-01 00:03=2000-01-02 00:00": 86220,
}  # fmt: skip


@pytest.mark.parametrize("text", SHIFTS)
def test_spellings(text):
    assert parse_shift(text) == SHIFTS[text]


@pytest.mark.parametrize(
    "text", ["", "+", "2", "+0100", "1y", "1 month", "P1M", "1:75", "h", "1h-", "99999999d", "a=b"]
)
def test_what_has_no_single_meaning_is_refused(text):
    with pytest.raises(InputError):
        parse_shift(text)


def test_a_shift_reads_back():
    shifts = [random.Random(seed).randint(-(10**seed), 10**seed) for seed in range(10)]
    assert [parse_shift(shift_text(shift)) for shift in shifts] == shifts
