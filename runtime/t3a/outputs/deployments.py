"""What photos cannot tell and Camtrap DP requires: the user's coordinates, clock offsets and scientific names."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from t3a.errors import InputError
from t3a.outputs.target import Cell
from t3a.text.names import fold, listing, match, tidy
from t3a.text.tables import MISSING, Column, Row, Table, read_table
from t3a.text.times import has_clock, parse_offset, parse_times

Value = TypeVar("Value")

FEATURES = (
    "roadPaved", "roadDirt", "trailHiking", "trailGame", "roadUnderpass", "roadOverpass", "roadBridge", "culvert",
    "burrow", "nestSite", "carcass", "waterSource", "fruitingTree",
)  # fmt: skip
TYPES = ("animal", "human", "vehicle", "blank", "unknown", "unclassified")
DECIMAL = r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:E[+-]?\d{1,2})?"
UNBOUNDED = 1e9
TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Deployment:
    """One camera at one place. A missing `start` or `end` is left to its frames."""

    id: str
    latitude: float
    longitude: float
    zone: timezone | None  # of the camera's clock
    start: datetime | None
    end: datetime | None
    extras: Mapping[str, Cell]  # by the standard's names

    def placed(self, time: datetime) -> datetime:
        """Give a clock's reading its offset, and whole seconds, as the standard has it."""
        return time.replace(tzinfo=time.tzinfo or self.zone, microsecond=0)

    def covers(self, time: datetime) -> bool:
        time = self.placed(time)
        return (self.start or time) <= time <= (self.end or time)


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
    "latitude": Column(("latitude", "lat")),
    "longitude": Column(("longitude", "lon", "long", "lng")),
    "utc_offset": Column(("utc_offset", "offset", "time zone")),
    "id": Column(("deploymentID", "deployment")),
    "start": Column(("deploymentStart", "start", "start date")),
    "end": Column(("deploymentEnd", "end", "end date")),
    **{name: Column((name,)) for name in EXTRAS},
}
SPECIES = {
    "label": Column(("label", "class", "common name", "species")),
    "name": Column(("scientificName",)),
    "type": Column(("observationType",)),
}


def read_deployments(path: Path, cameras: Mapping[str, bool], missing: list[str]) -> dict[str, list[Deployment]]:
    """Read the rows of `cameras`, whose values say if a clock needs an offset. What is lacking goes into `missing`."""
    with read_table(path, DEPLOYMENTS) as table:
        listed = [(match(row["camera"], cameras), row) for row in table.rows if row["camera"]]
    rows = [(camera, row) for camera, row in listed if camera]
    # Every row helps to settle the order of day and month, though only the cameras' own are used.
    cells = [(row, key) for _, row in listed for key in ("start", "end")]
    times = parse_times([row.value(key) for row, key in cells], [table.where(row) for row, _ in cells])
    dates = {(row.line, key): time for (row, key), time in zip(cells, times, strict=True)}
    lacking = defaultdict(list)
    found: dict[str, list[Deployment]] = {camera: [] for camera in cameras}
    for camera, row in rows:
        start, end = dates[row.line, "start"], dates[row.line, "end"]
        if end and not has_clock(row["end"]):
            end += timedelta(days=1, seconds=-1)
        zone = _cell(table, row, "utc_offset", parse_offset)
        if zone is None and start and (offset := start.utcoffset()):  # a time in UTC says nothing of the clock
            zone = timezone(offset)
        latitude = _cell(table, row, "latitude", partial(_degrees, limit=90, sides="NS"))
        longitude = _cell(table, row, "longitude", partial(_degrees, limit=180, sides="EW"))
        zoneless = cameras[camera] or any(time and not time.tzinfo for time in (start, end))
        given = {"latitude": latitude, "longitude": longitude, "utc_offset": zone if zoneless else True}
        for key in (absent := [key for key, value in given.items() if value is None]):
            lacking[key].append(camera)
        if not absent and latitude is not None and longitude is not None:
            start, end = (time and time.replace(tzinfo=time.tzinfo or zone, microsecond=0) for time in (start, end))
            if start and end and end < start:
                raise InputError(f"{table.where(row)} ends on {row['end']}, before it starts on {row['start']}")
            extras = {name: _cell(table, row, name, parse) for name, parse in EXTRAS.items()}
            found[camera].append(Deployment(row.value("id"), latitude, longitude, zone, start, end, extras))
    if absent := sorted(cameras.keys() - {camera for camera, _ in rows}):
        strangers = [repr(row["camera"]) for camera, row in listed if not camera]
        hint = f" (its rows for {listing(strangers, len(strangers))} match none)" if strangers else ""
        missing.append(f"a row in {path} for the cameras {', '.join(absent)}{hint}")
    missing += [f"{key} in {path}, for the cameras {', '.join(names)}" for key, names in lacking.items()]
    return _with_ids(path, found)


def _cell(table: Table, row: Row, key: str, parse: Callable[[str], Value]) -> Value | None:
    try:
        return parse(row[key]) if row.value(key) else None
    except InputError as error:
        raise InputError(f"{table.where(row)}, {table.headers[key]}: {error}") from None


def _with_ids(path: Path, found: dict[str, list[Deployment]]) -> dict[str, list[Deployment]]:
    """Put each camera's deployments in order, the latest first, and name those that the user did not."""
    taken = set()
    for camera, deployments in found.items():
        if len(deployments) > 1:
            deployments.sort(key=lambda one: one.start.timestamp() if one.start else 0.0, reverse=True)
            for later, earlier in pairwise(deployments):
                # Where both hold the day on which the camera was moved, that day's frames could be of either.
                if not (later.start and earlier.end and earlier.end <= later.start):
                    raise InputError(
                        f"{path} has rows for camera {camera!r} that overlap. Give each its own deploymentStart and "
                        "deploymentEnd, with the time of day where one ends on the day that the next starts."
                    )
        for at, deployment in enumerate(deployments):
            usual = f"{camera}-{len(deployments) - at}" if len(deployments) > 1 or camera in MISSING else camera
            id = deployment.id or usual
            if id in taken:
                raise InputError(f"{path} has the deploymentID {id!r} twice. Give each row its own.")
            taken.add(id)
            deployments[at] = replace(deployment, id=id)
    return found


def read_species(path: Path, labels: Collection[str]) -> dict[str, tuple[str, str | None]]:
    """Return the observation type and the scientific name of those `labels` that the file has."""
    found: dict[str, tuple[str, str | None]] = {}
    with read_table(path, SPECIES) as table:
        for row in table.rows:
            kind = _cell(table, row, "type", partial(_choice, among=TYPES)) or "animal"
            name = tidy(row.value("name")) or None
            label = match(row["label"], labels)
            if label and (name or kind != "animal") and found.setdefault(label, (kind, name)) != (kind, name):
                raise InputError(f"{table.where(row)} gives {label!r} a second meaning. Keep one row for each label.")
    return found
