"""What photos cannot tell, from the user's table: where and when each camera ran, and the scientific names."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from t3a.base.errors import InputError
from t3a.base.names import bare, commonest_spellings, fold, listing, match, tidy
from t3a.base.tables import MISSING, Column, Row, Table, read_table
from t3a.base.times import TIME_OF_DAY, has_clock, is_date, parse_offset, parse_times, seconds_from, seconds_of
from t3a.domain.records import ModelRecord
from t3a.outputs.file_writer import Cell

logger = logging.getLogger(__name__)

Value = TypeVar("Value")

FEATURES = (
    "roadPaved", "roadDirt", "trailHiking", "trailGame", "roadUnderpass", "roadOverpass", "roadBridge", "culvert",
    "burrow", "nestSite", "carcass", "waterSource", "fruitingTree",
)  # fmt: skip
TYPES = ("animal", "human", "vehicle", "blank", "unknown", "unclassified")
DECIMAL = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:E[+-]?\d{1,2})?"
UNBOUNDED = 1e9
SECOND = timedelta(seconds=1)
OUTAGES = range(1, 31)  # as camtrapR numbers their columns
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Deployment:
    """One camera at one place, from its first second to its last. A missing `start` or `end` is left to its frames."""

    id: str
    station: str
    latitude: float | None = None
    longitude: float | None = None
    zone: timezone | None = None  # of the camera's clock
    start: datetime | None = None
    end: datetime | None = None
    outages: tuple[tuple[datetime, datetime | None], ...] = ()  # in order; one without an end lasts
    extras: Mapping[str, Cell] = field(default_factory=dict)  # by the standard's names

    def placed(self, time: datetime) -> datetime:
        """Give a clock's reading its offset, and whole seconds, as the standard has it."""
        return time.replace(tzinfo=time.tzinfo or self.zone, microsecond=0)

    def local(self, time: datetime) -> datetime:
        """Return what the camera's clock read, in whole seconds and without a zone."""
        return (time.astimezone(self.zone) if time.tzinfo and self.zone else time).replace(tzinfo=None, microsecond=0)

    def covers(self, time: datetime) -> bool:
        time = self.placed(time)
        return _within(time, self.start, self.end) and not any(_within(time, *outage) for outage in self.outages)

    def stretches(self) -> list["Deployment"]:
        """Return the parts between its outages."""
        parts, start = [], self.start
        for first, last in self.outages:
            parts.append((start, first - SECOND if _within(first, None, self.end) else self.end))
            if last is None:
                break
            start = last + SECOND if _within(last, start, None) else start
        else:
            parts.append((start, self.end))
        parts = [(start, end) for start, end in parts if not start or _within(start, None, end)]
        return [
            replace(self, id=f"{self.id}.{at}" if len(parts) > 1 else self.id, start=start, end=end, outages=())
            for at, (start, end) in enumerate(parts, 1)
        ]


def _within(time: datetime, start: datetime | None, end: datetime | None) -> bool:
    return seconds_from(start or time, time) >= 0 and seconds_from(time, end or time) >= 0


def _choice(text: str, *, among: Collection[str]) -> str:
    if (found := match(text, among)) is None:
        raise InputError(f"{text!r} is not one of {', '.join(among)}.")
    return found


def _plain(text: str) -> str:
    return fold(text).upper().replace("\u2212", "-")


def _number(text: str, *, low: float = 0, high: float = UNBOUNDED, whole: bool = False) -> float:
    plain = re.sub(r"(?<=\d) (?=\d{3}\b)", "", _plain(text))  # a space that groups thousands
    if high == UNBOUNDED and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}" if whole else r"[1-9]\d{0,2},\d{3}", plain):
        raise InputError(f"{text!r} could hold a decimal mark or a thousands mark. Write it as in 1234 or 1.2.")
    number = float(plain.replace(",", ".")) if re.fullmatch(rf"[+-]?{DECIMAL}", plain) else None
    if number is None or not low <= number <= high or (whole and not number.is_integer()):
        limits = f"of {low} or more" if high == UNBOUNDED else f"from {low} to {high}"
        raise InputError(f"{text!r} is not a {'whole ' * whole}number {limits}. Write digits alone, without a unit.")
    return int(number) if whole else number


def _degrees(text: str, *, limit: int, sides: str) -> float:
    """Decimal degrees, with a sign or with a letter for the side, the positive one first in `sides`."""
    found = re.fullmatch(rf"([{sides}]?) ?([+-]?)({DECIMAL}) ?°? ?([{sides}]?)", _plain(text))
    if found and len(side := found[1] + found[2] + found[4]) <= 1:
        degrees = float(found[3].replace(",", "."))
        if degrees <= limit:
            return -degrees if side in (sides[1], "-") else degrees
    raise InputError(f"{text!r} is not in decimal degrees from -{limit} to {limit}. Write it as in -43.2051 (WGS84).")


def _truth(text: str) -> bool:
    return TRUTH[_choice(text, among=TRUTH)]


def _outage(number: int, *sides: str) -> list[str]:
    marks = (number, "") if number == 1 else (number,)
    return [f"{word}{mark}_{side}" for word in ("Problem", "outage") for mark in marks for side in sides]


def _column(words: Sequence[str], *forms: str) -> Column:
    return Column([form.format(word) for word in words for form in forms])


# The words for each moment. Its header may add "date", and a column beside it with "time" may hold the time of day.
MOMENTS = {
    "start": ["deploymentStart", "start", "setup", "deployed", "set"],
    "end": ["deploymentEnd", "end", "retrieval", "retrieved", "collected"],
    **{f"from{n}": _outage(n, "from", "start") for n in OUTAGES},
    **{f"end{n}": _outage(n, "to", "end") for n in OUTAGES},
}
# The standard's optional columns, which pass through where the user's file has them.
EXTRAS: dict[str, Callable[[str], Cell]] = {
    **dict.fromkeys(("locationID", "locationName", "setupBy", "cameraID", "cameraModel", "habitat"), str),
    **dict.fromkeys(("deploymentGroups", "deploymentTags", "deploymentComments"), str),
    **dict.fromkeys(("cameraHeight", "cameraDepth", "detectionDistance"), _number),
    **dict.fromkeys(("timestampIssues", "baitUse"), _truth),
    "coordinateUncertainty": partial(_number, low=1, whole=True),
    "cameraDelay": partial(_number, whole=True),
    "cameraTilt": partial(_number, low=-90, high=90, whole=True),
    "cameraHeading": partial(_number, high=360, whole=True),
    "featureType": partial(_choice, among=FEATURES),
}
DEPLOYMENTS = {
    "camera": Column(("camera", "camera name", "deploymentID", "station", "site"), required=True),
    "station": Column(("station", "site", "locationName", "placename", "locationID")),
    "latitude": Column(("latitude", "lat")),
    "longitude": Column(("longitude", "lon", "long", "lng")),
    "utc_offset": Column(("utc_offset", "offset", "time zone")),
    "id": Column(("deploymentID", "deployment")),
    **{key: _column(words, "{} date time", "{} date", "date {}", "{}") for key, words in MOMENTS.items()},
    **{f"{key} time": _column(words, "{} time", "time {}") for key, words in MOMENTS.items()},
    **{name: Column((name,)) for name in EXTRAS},
}
SPECIES = {
    "label": Column(("label", "class", "common name", "species")),
    "name": Column(("scientificName",)),
    "type": Column(("observationType",)),
}


def read_deployments(
    path: Path, cameras: Mapping[str, bool], missing: list[str], *, others: bool = True, placed: bool = True
) -> dict[str, list[Deployment]]:
    """Read the rows of `cameras`, whose values say if a clock needs an offset. What is lacking goes into `missing`.

    With `others`, so are the rows that give both dates for a camera that took no photo. Coordinates and offsets are
    required only if the deployments are to be `placed`.
    """
    with read_table(path, DEPLOYMENTS) as table:
        rows = list(table.rows)
    _check_unused(table)
    dates = _dates(table, rows)
    if nameless := next((row for row in rows if not row["camera"] and dates[row.line]), None):
        raise InputError(
            f"{table.where(nameless)} has dates, but nothing under {table.headers['camera']!r}. Fill it in."
        )
    listed = [(match(row["camera"], cameras), row) for row in _named(rows, cameras)]
    lacking = defaultdict(list)
    found: dict[str, list[Deployment]] = {camera: [] for camera in cameras}
    for camera, row in listed:
        if not camera and not (others and {"start", "end"} <= dates[row.line].keys()):
            continue
        name = camera or match(row["camera"], found) or tidy(row["camera"])
        one = _deployment(table, row, dates[row.line], placed)
        zoneless = cameras.get(name) or any(not time.tzinfo for time in dates[row.line].values())
        given = {"latitude": one.latitude, "longitude": one.longitude, "utc_offset": one.zone if zoneless else True}
        for key in (key for key, value in given.items() if placed and value is None):
            lacking[key].append(name)
        found.setdefault(name, []).append(one)
    strangers = list(dict.fromkeys(repr(row["camera"]) for camera, row in listed if not camera))
    if absent := sorted(camera for camera in cameras if not found[camera]):
        hint = f" (under {table.headers['camera']!r}, its rows for {listing(strangers, len(strangers))} match none)"
        missing.append(f"a row in {path} for the cameras {', '.join(absent)}{hint if strangers else ''}")
    elif idle := sorted(found.keys() - cameras.keys()):
        logger.warning("The results hold no photo of %s; their effort counts all the same", listing(idle, len(idle)))
    missing += [f"{key} in {path}, for the cameras {', '.join(names)}" for key, names in lacking.items()]
    return _with_ids(path, dict(sorted(found.items())), placed)


def _check_unused(table: Table) -> None:
    """Dates that were not understood would leave the effort wrong."""
    table.note_unused()
    dated, timed = (", ".join(table.unused_with(test)) for test in (is_date, TIME_OF_DAY.fullmatch))
    if dated and (absent := [key for key in ("start", "end") if table.headers.keys().isdisjoint((key, f"{key} time"))]):
        raise InputError(
            f"{table.path} has dates under {dated}, but no column {' or '.join(map(repr, absent))}. "
            "Rename its columns to camera, start and end, and those of an outage to outage_start and outage_end."
        )
    if dated:
        fix = "If the camera was out of action then, rename them to outage_start and outage_end."
        logger.warning("%s: the dates under %s are not used. %s", table.path.name, dated, fix)
    if timed:
        fix = "If they go with its dates, rename them to start_time and end_time."
        logger.warning("%s: the times under %s are not used. %s", table.path.name, timed, fix)


def _dates(table: Table, rows: Sequence[Row]) -> dict[int, dict[str, datetime]]:
    """Return each line's moments. Every row helps to settle the order of day and month."""
    keys = [key for key in MOMENTS if key in table.headers or f"{key} time" in table.headers]
    cells = [(row, key, _moment(row, key)) for row in rows for key in keys]
    times = parse_times([text for *_, text in cells], [table.where(row) for row, *_ in cells])
    dates: dict[int, dict[str, datetime]] = {row.line: {} for row in rows}
    for (row, key, text), time in zip(cells, times, strict=True):
        if time and not 1900 < time.year < 3000:
            raise InputError(f"{table.where(row)}: {text!r} is in the year {time.year}. Correct it, or leave it blank.")
        if time:
            whole_day = key.startswith("end") and not has_clock(text)
            dates[row.line][key] = time.replace(hour=23, minute=59, second=59) if whole_day else time
    return dates


def _moment(row: Row, key: str) -> str:
    date, clock = row.value(key), re.sub(r"^(\d\d?)h?(\d\d)$", r"\1:\2", row.value(f"{key} time"))
    if clock:
        date = re.sub(r"[ T]00:00(:00)?$", "", date)
    return date if has_clock(date) else f"{date} {clock}".strip()


def _named(rows: Sequence[Row], cameras: Collection[str]) -> list[Row]:
    """Name the cameras as the results do: a sheet may name them within their station, or by a serial number."""
    rows, known = [row for row in rows if row["camera"]], set(map(bare, cameras))
    ways = (["camera"], ["station", "camera"], ["station"])
    namings = (["/".join(row[key] for key in way if row[key]) or row["camera"] for row in rows] for way in ways)
    names = max(namings, key=lambda names: len(known.intersection(map(bare, names))))
    return [replace(row, cells={**row.cells, "camera": name}) for row, name in zip(rows, names, strict=True)]


def _deployment(table: Table, row: Row, dates: Mapping[str, datetime], placed: bool) -> Deployment:
    zone = _cell(table, row, "utc_offset", parse_offset)
    if zone is None and "start" in dates and (offset := dates["start"].utcoffset()):  # UTC says nothing of the clock
        zone = timezone(offset)
    dates = {key: time.replace(tzinfo=time.tzinfo or zone, microsecond=0) for key, time in dates.items()}
    for first, last in [("start", "end"), *((f"from{n}", f"end{n}") for n in OUTAGES)]:
        if last in dates and first in dates and seconds_from(dates[first], dates[last]) < 0:
            what = "" if first == "start" else " has an outage that"
            raise InputError(
                f"{table.where(row)}{what} ends on {_moment(row, last)}, before it starts on {_moment(row, first)}"
            )
        if last in dates and first not in (*dates, "start"):
            raise InputError(f"{table.where(row)} has an outage that ends on {row[last]}. Give its start too.")
    outages = [(dates[f"from{n}"], dates.get(f"end{n}")) for n in OUTAGES if f"from{n}" in dates]
    for began, ended in outages:
        days = [
            time.date() for time in (dates.get("start", began), began, ended or began, dates.get("end", ended or began))
        ]
        if days[2] < days[0] or days[1] > days[3]:
            raise InputError(
                f"{table.where(row)} has an outage from {days[1]}, outside its deployment. Check the year."
            )
        if days != sorted(days):
            logger.warning("%s has an outage that reaches beyond its deployment. Check the year.", table.where(row))
    station = tidy(row.value("station")) if table.headers.get("station") != table.headers["camera"] else ""
    return Deployment(
        row.value("id"),
        station,
        _cell(table, row, "latitude", partial(_degrees, limit=90, sides="NS")),
        _cell(table, row, "longitude", partial(_degrees, limit=180, sides="EW")),
        zone,
        dates.get("start"),
        dates.get("end"),
        tuple(sorted(outages, key=lambda outage: seconds_of(outage[0]))),
        {name: _cell(table, row, name, parse) for name, parse in EXTRAS.items() if placed},
    )


def _cell(table: Table, row: Row, key: str, parse: Callable[[str], Value]) -> Value | None:
    try:
        return parse(row[key]) if row.value(key) else None
    except InputError as error:
        raise InputError(f"{table.where(row)}, {table.headers[key]}: {error}") from None


def _with_ids(path: Path, found: dict[str, list[Deployment]], placed: bool) -> dict[str, list[Deployment]]:
    """Put each camera's deployments in order, the latest first, and name those that the user did not.

    Where no station is named it is the camera, or the deployment if the camera was moved. Ids that repeat number the
    rounds, and are replaced, unless the deployments are `placed` in a package that others will cite by them.
    """
    taken, ids = set(), Counter(one.id for deployments in found.values() for one in deployments)
    stations = commonest_spellings(one.station for deployments in found.values() for one in deployments)
    for camera, deployments in found.items():
        if len(deployments) > 1:
            deployments.sort(key=lambda one: seconds_of(one.start) if one.start else 0.0, reverse=True)
            deployments[1:] = [_before(later, earlier, path, camera) for later, earlier in pairwise(deployments)]
        moved = len({(one.latitude, one.longitude) for one in deployments if one.latitude is not None}) > 1
        for at, deployment in enumerate(deployments):
            usual = f"{camera}-{len(deployments) - at}" if len(deployments) > 1 or camera in MISSING else camera
            id = deployment.id if deployment.id and (placed or ids[deployment.id] == 1) else usual
            if id in taken:
                raise InputError(f"{path} has the deploymentID {id!r} twice. Give each row its own.")
            taken.add(id)
            deployments[at] = replace(
                deployment, id=id, station=stations[deployment.station] or (id if moved else camera)
            )
    return found


def _before(later: Deployment, earlier: Deployment, path: Path, camera: str) -> Deployment:
    """A day of service counts once. If the camera was moved on that day, its frames could be of either place."""
    if later.start and earlier.end:
        if seconds_from(earlier.end, later.start) >= 0:
            return earlier
        places = {(fold(one.station), one.latitude, one.longitude) for one in (earlier, later)}
        if len(places) == 1 and earlier.end.date() == later.start.date() and earlier.start != later.start:
            return replace(earlier, end=later.start - SECOND)
    raise InputError(
        f"{path} has rows for camera {camera!r} that overlap. Give each its own start and end, "
        "with the time of day where the camera was moved."
    )


def read_species(path: Path, model: ModelRecord) -> dict[str, tuple[str, str | None]]:
    """Return the observation type and the scientific name of the folder's labels that the file has."""
    found: dict[str, tuple[str, str | None]] = {}
    with read_table(path, SPECIES) as table:
        for row in table.rows:
            kind = _cell(table, row, "type", partial(_choice, among=TYPES)) or "animal"
            name = tidy(row.value("name")) or None
            label = model.find(row["label"])
            if label and (name or kind != "animal") and found.setdefault(label, (kind, name)) != (kind, name):
                raise InputError(f"{table.where(row)} gives {label!r} a second meaning. Keep one row for each label.")
    return found
