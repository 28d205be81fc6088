"""The one parser of dates that people, cameras and spreadsheets write. It never guesses between day and month."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta, timezone

from t3a.base.errors import InputError

# The other sources of a time change when files are copied or a program is rerun.
CAPTURE_TIMES = ("exif", "container", "name", "given")
VISIT_GAP = 60.0  # seconds

ORDERS = ("ymd", "dmy", "mdy")
MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
FIX = "Write dates year first, as in 2024-01-31 18:05:00."

_OFFSET = r"z|(?:utc|gmt)|(?:utc|gmt)? ?[+\-\u2212]\d\d?(?::?\d\d)?"
_CLOCK = (
    r"(?P<h>\d\d?)(?P<mark>[:.-])(?P<m>\d\d)(?:(?P=mark)(?P<s>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.? ?m\.?)?"
)
_FIELD = r"(\d{1,4}|[a-z]{3,9})"
SPELLED = re.compile(
    rf"{_FIELD}[-/.:, ]+{_FIELD}[-/.:, ]+(\d{{1,4}})(?:(?:[t_]|,? ){_CLOCK} ?(?P<zone>{_OFFSET})?)?", re.ASCII
)
COMPACT = re.compile(
    rf"((?:19|20)\d\d)(\d\d)(\d\d)(?:[t_ -]?(?P<h>\d\d)(?P<m>\d\d)(?P<s>\d\d)(?P<zone>{_OFFSET})?)?", re.ASCII
)
HOUR_ALONE = re.compile(r"^(\w+\W+\w+\W+\d+[ t]\d\d?) ?(?:h|([ap]m))?$", re.ASCII)  # as camtrapR's manual has it
TIME_OF_DAY = re.compile(rf"(?=\d\d?:){_CLOCK}", re.ASCII | re.IGNORECASE)
UNSET = re.compile(r"[0:/. -]*")  # what a camera writes before its clock is set
CTIME = re.compile(r"(?:[a-z]{3},? +)?([a-z]{3} +\d\d?) +(\S+) +(\d{4})", re.ASCII)  # Wed May  1 07:30:00 2024
IN_NAME = re.compile(
    r"""(?<!\d) (?: (?P<year>(?:199|20\d)\d) [-_.]? (?P<month>\d\d) [-_.]? (?P<day>\d\d)
                  | (?P<date>(?:\d\d?[-_.]\d\d?[-_.] | \d\d?[-_.\ ]?[a-z]{3}[-_.\ ]?) (?:199|20\d)\d) )
    (?: [-_.t\ ]{0,3} (?P<h>\d\d) (?P<m>\d\d) (?P<s>\d\d) (?P<milli>\d{3})?
      | (?:[-_.t\ ]{1,3}|\ at\ ) (?P<H>\d\d?)
        (?: [-_.:h\ ] (?P<M>\d\d) [-_.:m\ ] (?P<S>\d\d) | [-.:h] (?P<only>\d\d) (?![-.:]\d) ) )
    (?!\d) (?: [-_\ ]? (?P<half>[ap]m) (?![a-z]) )?""",
    re.ASCII | re.VERBOSE,
)


def parse_time(text: str) -> datetime:
    """Read one date, with or without a time. The result has a zone only if the text has."""
    (moment,) = parse_times([text], [""])
    if moment is None:
        raise InputError(f"{text!r} is not a date. {FIX}")
    return moment


def parse_times(texts: Sequence[str], places: Sequence[str], *, lenient: bool = False) -> list[datetime | None]:
    """Read a column of dates, where one such as 31/01/2024 settles whether the days or the months come first.

    `places` names each for errors. Blanks give None, and so with `lenient` does what is no date in any order.
    """
    orders = set(ORDERS)
    column = []
    for text, place in zip(texts, places, strict=True):
        readings = _readings(text)
        column.append(readings)
        if not readings and not lenient and not UNSET.fullmatch(text):
            serial = re.fullmatch(r"\d{5}([.,]\d+)?( .*)?", text)
            cause = "looks like a spreadsheet's serial number, not a date" if serial else "is not a date"
            raise _error(place, f"{text!r} {cause}")
        if readings:
            orders.intersection_update(readings)
            if not orders:
                raise _error(place, f"{text!r} has its day and month in another order than the dates before it")
    moments = []
    for text, place, readings in zip(texts, places, column, strict=True):
        meanings = sorted({readings[order] for order in orders if readings})
        if len(meanings) > 1:
            raise _error(place, f"{text!r} could be {' or '.join(f'{one.day} {one:%B %Y}' for one in meanings)}")
        moments.append(meanings[0] if meanings else None)
    return moments


def camera_time(text: str) -> datetime | None:
    """Read a date and time from a file's header, as the camera's clock showed it. A zone is dropped, not applied."""
    text = " ".join(re.split("[\0;]", text.strip("\0"))[0].lower().split())  # FFmpeg joins a tag's values with ";"
    text = re.sub(r"(?<=\d:) (\d)\b", r"0\1", text)  # "7: 5: 0"
    if found := CTIME.fullmatch(text):
        text = f"{found[1]} {found[3]} {found[2]}"
    text = re.sub(r"^(\d{4}\D+\d+\D+\d+)(?:/ ?|[:-])(?=\d)", r"\1 ", text)  # Casio's "2024/05/01/ 07:30"
    text = re.sub(r"(?<=\d[ t])24(?=:\d\d)", "00", text)  # hours that run from 1 to 24; the date has already turned
    meanings = set(_readings(text).values()) if has_clock(text) and not HOUR_ALONE.match(text) else ()
    return next(iter(meanings)).replace(tzinfo=None) if len(meanings) == 1 else None


def time_in_name(name: str) -> datetime | None:
    """Find a date with a four-digit year, and the time of day behind it. Counters and dates alone are no times."""
    name = " ".join(name.lower().split())
    for start in re.finditer(r"(?<!\d)\d", name):
        if found := IN_NAME.match(name, start.start()):
            day = "-".join(re.findall(r"\d+|[a-z]+", found["date"]) if found["date"] else found.group(1, 2, 3))
            clock = found["h"] or found["H"], found["m"] or found["M"] or found["only"], found["s"] or found["S"]
            text = f"{day} {clock[0]}:{clock[1]}:{clock[2] or '00'}.{found['milli'] or 0}{found['half'] or ''}"
            if moment := camera_time(text):
                return moment
    return None


def is_date(text: str) -> bool:
    return bool(_readings(text))


def has_clock(text: str) -> bool:
    """Whether a date also gives the time of day."""
    found = _split(text)
    return found is not None and found["h"] is not None


def parse_offset(text: str) -> timezone:
    """Read an offset from UTC: +02:00, -0330, UTC+2, Z, or hours, which is what a spreadsheet leaves of +2."""
    rest = re.sub(r"^(utc|gmt|z$)", "", "".join(text.lower().replace("\u2212", "-").split()))
    minutes = None
    if text.strip() and not rest:
        minutes = 0
    elif found := re.fullmatch(r"[+-]?(?!\d{3}$)(\d\d?)(?::?([0-5]\d)(?::00)?)?", rest):  # 120 may be minutes
        minutes = int(found[1]) * 60 + int(found[2] or 0)
    elif found := re.fullmatch(r"[+-]?(\d\d?)[.,](00?|50?|75)", rest):  # not 5.30, which may be hours and minutes
        minutes = int(found[1]) * 60 + round(float(f"0.{found[2]}") * 60)
    if minutes is None or minutes > 14 * 60:
        raise InputError(f"{text!r} is not an offset from UTC. Write it as in +02:00 or UTC-7.")
    return timezone(timedelta(minutes=-minutes if rest.startswith("-") else minutes))


def _error(place: str, problem: str) -> InputError:
    return InputError(f"{place}{': ' if place else ''}{problem}. {FIX}")


def _split(text: str) -> re.Match[str] | None:
    text = " ".join(text.lower().split())
    return SPELLED.fullmatch(text) or COMPACT.fullmatch(text) or SPELLED.fullmatch(HOUR_ALONE.sub(r"\1:00\2", text))


def _readings(text: str) -> dict[str, datetime]:
    """What the text means under each order of its fields. A spelling that shows its order means the same under all."""
    found = _split(text)
    if found is None:
        return {}
    fields = found.group(1, 2, 3)
    named = not (fields[0].isdigit() and fields[1].isdigit())
    own = "mdy" if fields[0].isalpha() else "ymd" if len(fields[0]) == 4 else "dmy" if named else None
    readings = {}
    for order in (own,) if own else ORDERS:
        with suppress(ValueError):
            readings[order] = datetime.combine(_day(*(fields[order.index(part)] for part in "ymd")), _clock(found))
    return dict.fromkeys(ORDERS, readings[own]) if own in readings else readings


def _day(year: str, month: str, day: str) -> date:
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError
    number = int(month) if month.isdigit() else [name.startswith(month) for name in MONTHS].index(True) + 1
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as POSIX has it
    return date(century + int(year), number, int(day))


def _clock(found: re.Match[str]) -> time:
    parts = found.groupdict()
    hour = int(parts["h"] or 0)
    if parts.get("half"):
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + 12 * (parts["half"] == "p")
    if hour == 24 and int(parts["m"]) + int(parts["s"] or 0):  # a camera's; 24:00 may also be the end of the day
        hour = 0
    micro = int((parts.get("part") or "")[:6].ljust(6, "0"))
    zone = parse_offset(parts["zone"]) if parts["zone"] else None
    return time(hour, int(parts["m"] or 0), int(parts["s"] or 0), micro, zone)


def seconds_of(time: datetime) -> float:
    """Place a time on one axis. A camera's clock has no zone, so it is counted as it reads, without summer time."""
    return (time if time.tzinfo else time.replace(tzinfo=timezone.utc)).timestamp()


def seconds_from(earlier: datetime, later: datetime) -> float:
    """Where either time has no zone, both are taken as they read."""
    if earlier.tzinfo is None or later.tzinfo is None:
        earlier, later = earlier.replace(tzinfo=None), later.replace(tzinfo=None)
    return (later - earlier).total_seconds()


def is_placeholder(time: datetime) -> bool:
    """Clocks that were never set write such years as 1 and 9999, near which sums of times overflow."""
    return not 1900 <= time.year < 3000


def shifted(time: datetime | None, seconds: int) -> datetime | None:
    """Add seconds as they pass, whatever the zone. A placeholder stays."""
    if time is None or not seconds or is_placeholder(time):
        return time
    return time.replace(tzinfo=time.tzinfo and timezone(time.utcoffset() or timedelta())) + timedelta(seconds=seconds)


def paused(before: float, after: float, gap: float = VISIT_GAP) -> bool:
    """Whether a camera was silent between two frames, timed in seconds, for long enough to end a visit."""
    return abs(after - before) > gap
