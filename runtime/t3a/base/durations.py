"""By how much a clock is to be shifted, as people write it."""

import re

from t3a.base.errors import InputError
from t3a.base.times import parse_time, seconds_of

UNITS = {"weeks": 604800, "days": 86400, "hours": 3600, "hrs": 3600, "minutes": 60, "mins": 60, "seconds": 1, "secs": 1}
TERM = r"(\d+(?:[.,]\d+)?) ?([a-z]+)[, ]*"
SPELLED = re.compile(rf"(?P<terms>(?:{TERM})*)(?:(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d))?)?", re.ASCII)
ISO = re.compile(r"p((?:\d+[wd])*)t?(?<![p]t$)((?<=t).*)?", re.ASCII)
LONGEST = 200 * 366 * 86400
FIX = "Write it as in -1h30m or +01:00, or as a time shown and the true one: '2000-01-01 00:03=2024-05-01 09:30'."


def parse_shift(text: str) -> int:
    """Return whole seconds. Years and months differ in length, so they take the form with two times."""
    if "=" in text:
        shown, true = (parse_time(part.strip()).replace(tzinfo=None) for part in text.split("=", 1))
        seconds: float | None = seconds_of(true) - seconds_of(shown)
    else:
        typed = " ".join(text[:100].lower().replace("\u2212", "-").split())
        seconds = _unsigned(typed[typed.startswith(("+", "-")) :].strip())
        if seconds and typed.startswith("-"):
            seconds = -seconds
    if seconds is None or abs(seconds) > LONGEST:
        raise InputError(f"{text!r} is not an offset of up to 200 years that has one meaning. {FIX}")
    return round(seconds)


def _unsigned(text: str) -> float | None:
    if re.fullmatch("[0-9]+", text):  # seconds; but 2 or 30 may mean hours or minutes, and 0100 a time of day
        return int(text) if text == "0" or (int(text) >= 60 and text[0] != "0") else None
    if iso := ISO.fullmatch(text):
        text = iso[1] + (iso[2] or "")
    if not text or not (found := SPELLED.fullmatch(text)):
        return None
    seconds = 3600.0 * int(found["h"] or 0) + 60 * int(found["m"] or 0) + int(found["s"] or 0)
    for number, unit in re.findall(TERM, found["terms"]):
        if not (size := next((size for name, size in UNITS.items() if name.startswith(unit)), None)):
            return None
        seconds += float(number.replace(",", ".")) * size
    return seconds


def shift_text(seconds: int) -> str:
    """Write a shift as `parse_shift` reads it."""
    text, rest = "", abs(seconds)
    for unit in ("days", "hours", "minutes", "seconds"):
        count, rest = divmod(rest, UNITS[unit])
        text += f"{count}{unit[0]}" if count else ""
    return f"{'-' if seconds < 0 else '+'}{text}" if text else "0"
