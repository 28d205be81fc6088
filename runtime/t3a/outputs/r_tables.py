"""Tables in the shapes that the R packages camtrapR and unmarked load. Times are as the cameras' clocks read."""

import math
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from itertools import pairwise
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import match, unknown
from t3a.base.times import VISIT_GAP
from t3a.domain.records import FileRecord
from t3a.outputs.deployments import SECOND
from t3a.outputs.effort import DAY, Effort, Span, running
from t3a.outputs.file_writer import Cell, writing_table
from t3a.outputs.frames_csv import stored_path
from t3a.store import Results

NA = "NA"
MOST_OCCASIONS = 5000
UNITS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY}
RECORD_HEADER = (
    "Station", "Camera", "Species", "DateTimeOriginal", "Date", "Time", *(f"delta.time.{unit}" for unit in UNITS),
    "Directory", "FileName", "n_images", "count", "reviewed", "uncertain", "visit",
)  # fmt: skip


@dataclass(slots=True)
class _Record:
    start: datetime
    end: datetime
    camera: str
    path: str
    frames: int
    count: int | None
    reviewed: bool
    uncertain: bool
    visit: str
    pause: int = 0  # seconds since the species was last seen at the station


def write_record_table(
    effort: Effort, path: Path | None, *, gap: float | None = None, name: Callable[[FileRecord], str] = stored_path
) -> None:
    """A species makes a new record once no camera of the station has seen it for `gap` seconds.

    That is camtrapR's `deltaTimeComparedTo = "lastRecord"` with `camerasIndependent = FALSE`.
    """
    seen = defaultdict(list)
    for deployment, visit in effort.visits(gap, at_most=True):
        for one in visit.sightings:
            start, end = deployment.local(one.start), deployment.local(one.end)
            where = name(one.best.file) if one.best.file else ""
            record = _Record(
                start, end, visit.camera, where, one.frames, one.count, one.reviewed, one.uncertain, visit.id
            )
            seen[deployment.station, one.label].append(record)
    with writing_table(path, RECORD_HEADER) as add:
        for (station, label), records in sorted(seen.items()):
            for row in _independent(records, VISIT_GAP if gap is None else gap):
                times = (row.start.isoformat(" "), row.start.date().isoformat(), row.start.time().isoformat())
                pauses = (row.pause if length == 1 else round(row.pause / length, 1) for length in UNITS.values())
                tally = (row.frames, NA if row.count is None else row.count, row.reviewed, row.uncertain, row.visit)
                add((station, row.camera, label, *times, *pauses, *posixpath.split(row.path), *tally))


def _independent(records: list[_Record], gap: float) -> Iterator[_Record]:
    current, *later = sorted(records, key=lambda record: (record.start, record.camera))
    for record in later:
        record.pause = int((record.start - current.end).total_seconds())
        if record.pause >= gap:
            yield current
            current = record
            continue
        current.end, current.frames = max(current.end, record.end), current.frames + record.frames
        current.count = max(current.count or 0, record.count or 0) or None
        current.reviewed, current.uncertain = (
            current.reviewed or record.reviewed,
            current.uncertain and record.uncertain,
        )
    yield current


def write_effort(effort: Effort, path: Path | None) -> None:
    """camtrapR's table of camera traps: a row for each camera at each station, with its outages as problems."""
    effort.warn_of_guesses()
    rows: list[tuple[list[Cell], list[str]]] = []
    for station, cameras in effort.stations().items():
        for camera, places in cameras.items():
            first, last, spans = places[0], places[-1], running(places)
            assert first.start and last.end
            start, end = first.local(first.start), last.local(last.end) + SECOND
            bounds = pairwise([(start, start), *spans, (end, end)])
            outages = [(stop, resume) for (_, stop), (resume, _) in bounds if stop < resume]
            place = [NA if degrees is None else degrees for degrees in (first.latitude, first.longitude)]
            cells: list[Cell] = [station, camera, _days(spans), _days(outages), *_stamps((start, end)), *place]
            rows.append((cells, [stamp for outage in outages for stamp in _stamps(outage)]))
    most = max([2, *(len(problems) for _, problems in rows)])
    header = [
        "Station",
        "Camera",
        "camera_days",
        "outage_days",
        "Setup_date",
        "Retrieval_date",
        "latitude",
        "longitude",
    ]
    header += [f"Problem{number + 1}_{side}" for number in range(most // 2) for side in ("from", "to")]
    with writing_table(path, header) as add:
        for cells, problems in rows:
            add([*cells, *problems, *[NA] * (most - len(problems))])


def _stamps(span: Span) -> list[str]:
    return [span[0].isoformat(" "), (span[1] - SECOND).isoformat(" ")]


def _days(spans: Sequence[Span]) -> float:
    days = round(sum((end - start).total_seconds() for start, end in spans) / DAY, 3)
    return int(days) if days.is_integer() else days


class Occasions:
    """Periods of whole days that all stations share, from the midnight before the first camera started."""

    def __init__(self, effort: Effort, days: int) -> None:
        effort.warn_of_guesses()
        spans = {
            station: [span for places in cameras.values() for span in running(places)]
            for station, cameras in effort.stations().items()
        }
        times = [moment for some in spans.values() for span in some for moment in span]
        if not times:
            raise InputError("no camera has dates on which it ran. Give --deployments a CSV of camera,start,end.")
        self._start, self._length = datetime.combine(min(times), time()), timedelta(days)
        count = math.ceil((max(times) - self._start) / self._length)
        if count > MOST_OCCASIONS:
            raise InputError(
                f"from {min(times):%Y-%m-%d} to {max(times):%Y-%m-%d} there are {count:,} occasions, and the limit is "
                f"{MOST_OCCASIONS:,}. Check the deployments' dates and the cameras' clocks, or raise --occasion."
            )
        self.names = [(self._start + at * self._length).date().isoformat() for at in range(count)]
        self.running: dict[str, list[list[Span]]] = {station: [[] for _ in self.names] for station in spans}
        for station, some in spans.items():
            for start, end in some:
                for at in range(self.index(start), self.index(end - SECOND) + 1):
                    opens = self._start + at * self._length
                    self.running[station][at].append((max(start, opens), opens + min(end - opens, self._length)))

    def index(self, moment: datetime) -> int:
        return (moment - self._start) // self._length


def write_effort_by_occasion(effort: Effort, path: Path | None, *, days: int) -> None:
    """The camera days in each cell of the detection history, for unmarked's `obsCovs`."""
    occasions = Occasions(effort, days)
    with writing_table(path, ["Station", *occasions.names]) as add:
        for station, cells in occasions.running.items():
            add([station, *(_days(spans) if spans else NA for spans in cells)])


def write_detection_history(
    results: Results, effort: Effort, path: Path | None, *, species: str | None, days: int, gap: float | None = None
) -> None:
    """Stations by occasions: 1, 0, or NA where no camera ran. Without `species`, each animal seen has a block."""
    model = results.model
    known = [label for label in model.labels if model.role_of(label) not in ("empty", "unknown")]
    if species is not None and (species := match(typed := species, known)) is None:
        raise InputError(unknown("species", typed, known))
    occasions = Occasions(effort, days)
    detected = defaultdict(set)
    for deployment, visit in effort.visits(gap):
        for one in visit.sightings:
            first, last = (occasions.index(deployment.local(moment)) for moment in (one.start, one.end))
            detected[one.label].update({(deployment.station, first), (deployment.station, last)})
    labels = [species] if species else sorted(label for label in detected if model.role_of(label) == "animal")
    with writing_table(path, ["Station", *["Species"] * (not species), *occasions.names]) as add:
        for label in labels:
            for station, cells in occasions.running.items():
                history = (int((station, at) in detected[label]) if spans else NA for at, spans in enumerate(cells))
                add([station, *[label] * (not species), *history])
