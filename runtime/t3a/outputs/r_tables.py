"""Tables in the shapes that the R packages camtrapR and unmarked load. Times are as the cameras' clocks read."""

import logging
import math
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from t3a.base.errors import InputError
from t3a.base.names import unknown
from t3a.base.times import VISIT_GAP
from t3a.domain.records import ModelRecord
from t3a.domain.reviews import DETAILS
from t3a.domain.tally import Sighting
from t3a.outputs.deployments import SECOND
from t3a.outputs.effort import DAY, Effort, Occasions, Span, running
from t3a.outputs.file_writer import Cell, writing_table
from t3a.outputs.options import Options
from t3a.store import Results

logger = logging.getLogger(__name__)

NA = "NA"
UNITS = {"secs": 1, "mins": 60, "hours": 3600, "days": DAY}
RECORD_HEADER = (
    "Station", "Camera", "Species", "DateTimeOriginal", "Date", "Time", *(f"delta.time.{unit}" for unit in UNITS),
    "Directory", "FileName", "n_images", "count", "reviewed", "uncertain", "visit", "by", *DETAILS, "certainty",
)  # fmt: skip
# By what is to become of unreviewed visits, a cell of the history whose best evidence is uncertain, sure or reviewed.
PRESENCE: dict[str | None, tuple[Cell, Cell, Cell]] = {
    None: (0, 0, 1),
    "drop": (0, 0, 1),
    "keep": (NA, 1, 1),
    "mark": (1, 1, 2),
}


class UnreviewedError(InputError):
    """A table would state guesses as facts."""

    def __init__(self, reviews: int, visits: int) -> None:
        self.reviews, self.visits = reviews, visits  # the fewest that settle it, and those that it would rest on
        more = " if the model is right" if reviews < visits else ""
        super().__init__(
            f"the table would rest on {visits:,} unreviewed visit{'s' * (visits != 1)}, and the model's guesses may be "
            f"wrong. {reviews:,} review{'s' * (reviews != 1)} would settle it{more}."
        )


class _Seen(NamedTuple):
    start: datetime
    visit: str
    end: datetime
    sighting: Sighting


def species_named(typed: str | None, model: ModelRecord) -> str | None:
    known = [label for label in model.labels if model.role_of(label) not in ("empty", "unknown")]
    if typed is not None and model.find(typed) not in known:
        raise InputError(unknown("species", typed, known))
    return typed and model.find(typed)


def write_record_table(results: Results, path: Path | None, options: Options) -> None:
    """A species makes a new record once no camera of the station has seen it for `gap` seconds.

    That is camtrapR's `deltaTimeComparedTo = "lastRecord"` with `camerasIndependent = FALSE`.
    """
    species, unreviewed, gap = species_named(options.species, results.model), options.unreviewed, options.gap
    seen, pause = defaultdict(list), VISIT_GAP if gap is None else gap
    for place, visit in Effort.asked(results, options).visits(math.inf if gap is None else gap):
        for one in (one for one in visit.sightings if species in (None, one.label)):
            seen[place.station, one.label].append(_Seen(place.local(one.start), visit.id, place.local(one.end), one))
    if unreviewed is None:
        _refuse(group for some in seen.values() for group in _unsettled(some, pause))
    if unreviewed == "keep" and (left := sum(one.sighting.uncertain for some in seen.values() for one in some)):
        logger.warning("Left out %s visits of which the model is uncertain", f"{left:,}")
    with writing_table(path, RECORD_HEADER) as add:
        for (station, label), some in sorted(seen.items()):
            for since, record in _independent(_counted(some, unreviewed), pause):
                (start, id, _, first), all_of = record[0], [one.sighting for one in record]
                times = (start.isoformat(" "), start.date().isoformat(), start.time().isoformat())
                pauses = (since if length == 1 else round(since / length, 1) for length in UNITS.values())
                file = posixpath.split(options.name(first.best.file) if first.best.file else "")
                counts = sum(one.frames for one in all_of), max(one.count or 0 for one in all_of) or NA
                reviewed, uncertain = any(one.reviewed for one in all_of), all(one.uncertain for one in all_of)
                said = [[one.by for one in all_of], *([one.details.get(key) for one in all_of] for key in DETAILS)]
                texts = ("|".join(dict.fromkeys(filter(None, values))) or NA for values in said)
                add((
                    station, first.best.camera, label, *times, *pauses, *file, *counts, reviewed, uncertain, id,
                    *texts, 1 + reviewed,
                ))  # fmt: skip


def _counted(seen: Iterable[_Seen], unreviewed: str | None) -> list[_Seen]:
    return [one for one in seen if PRESENCE[unreviewed][_strength(one.sighting)] not in (0, NA)]


def _strength(sighting: Sighting) -> int:
    return 2 if sighting.reviewed else 0 if sighting.uncertain else 1


def _independent(seen: Iterable[_Seen], gap: float) -> list[tuple[int, list[_Seen]]]:
    """Gather one species' visits into records, each with the seconds since the one before ended."""
    records: list[tuple[int, list[_Seen]]] = []
    end = None
    for one in sorted(seen):
        since = int((one.start - end).total_seconds()) if end else 0
        if not end or since >= gap:
            records.append((since, []))
        records[-1][1].append(one)
        end = max(end or one.end, one.end)
    return records


def _unsettled(seen: Iterable[_Seen], gap: float) -> Iterator[list[_Seen]]:
    """A guess matters where its record has no review, or where it joins two that have."""
    for _, record in _independent(seen, gap):
        if not (confirmed := _independent(_counted(record, None), gap)):
            yield record
        elif len(confirmed) > 1:
            yield from ([one] for one in record if not one.sighting.reviewed)


def _refuse(unsettled: Iterable[Sequence[_Seen]]) -> None:
    """Take, for each entry of a table that lacks a review, the visits of which one would settle it."""
    if groups := list(unsettled):
        surest = {max(group, key=lambda one: one.sighting.confidence).visit for group in groups}
        raise UnreviewedError(len(surest), len({one.visit for group in groups for one in group}))


def write_effort(results: Results, path: Path | None, options: Options) -> None:
    (effort := Effort.asked(results, options)).remark()
    if not options.occasion:
        _write_cameras(effort, path)
        return
    occasions = Occasions(effort, options.occasion)  # a match for the detection history, for unmarked's `obsCovs`
    with writing_table(path, ["Station", *occasions.names]) as add:
        for station, cells in occasions.running.items():
            add([station, *(_days(spans) if spans else NA for spans in cells)])


def _write_cameras(effort: Effort, path: Path | None) -> None:
    """camtrapR's table of camera traps: a row for each camera at each station, with its outages as problems."""
    rows: list[tuple[list[Cell], list[str]]] = []
    for station, cameras in effort.stations().items():
        together = _days(running([one for places in cameras.values() for one in places]))
        for camera, places in cameras.items():
            first, last, spans = places[0], places[-1], running(places)
            assert first.start and last.end
            start, end = first.local(first.start), last.local(last.end) + SECOND
            bounds = pairwise([(start, start), *spans, (end, end)])
            outages = [(stop, resume) for (_, stop), (resume, _) in bounds if stop < resume]
            place = [NA if degrees is None else degrees for degrees in (first.latitude, first.longitude)]
            cells: list[Cell] = [station, camera, _days(spans), _days(outages), *_stamps((start, end)), *place]
            rows.append(([*cells, together], [stamp for outage in outages for stamp in _stamps(outage)]))
    most = max([2, *(len(problems) for _, problems in rows)])
    header = ["Station", "Camera", "camera_days", "outage_days", "Setup_date", "Retrieval_date"]
    header += ["latitude", "longitude", "station_days"]
    header += [f"Problem{number + 1}_{side}" for number in range(most // 2) for side in ("from", "to")]
    with writing_table(path, header) as add:
        for cells, problems in rows:
            add([*cells, *problems, *[NA] * (most - len(problems))])


def _stamps(span: Span) -> list[str]:
    return [span[0].isoformat(" "), (span[1] - SECOND).isoformat(" ")]


def _days(spans: Sequence[Span]) -> float:
    days = round(sum((end - start).total_seconds() for start, end in spans) / DAY, 3)
    return int(days) if days.is_integer() else days


def write_detection_history(results: Results, path: Path | None, options: Options) -> None:
    """Stations by occasions, with NA where no camera ran. Without `species`, each animal seen has a block."""
    model, effort, unreviewed = results.model, Effort.asked(results, options), options.unreviewed
    species, occasions = species_named(options.species, model), Occasions(effort, options.occasion or 1)
    seen = defaultdict(list)
    effort.remark()
    for _, visit in effort.visits():
        for one in visit.sightings:
            if one.label == species or (not species and model.role_of(one.label) == "animal"):
                for cell in {occasions.cell(visit.camera, moment) for moment in (one.start, one.end)} - {None}:
                    seen[one.label, cell].append(_Seen(one.start, visit.id, one.end, one))
    best = {key: max(_strength(one.sighting) for one in some) for key, some in seen.items()}
    if unreviewed is None:
        _refuse(seen[key] for key, strength in best.items() if strength < 2)
    values = {key: PRESENCE[unreviewed][strength] for key, strength in best.items()}
    with writing_table(path, ["Station", *["Species"] * (not species), *occasions.names]) as add:
        for label in [species] if species else sorted({label for label, _ in seen}):
            for station, cells in occasions.running.items():
                history = [values.get((label, (station, at)), 0) if spans else NA for at, spans in enumerate(cells)]
                # A row of zeros would deny a species that was seen there, at a time that nobody knows.
                if {*history} <= {0, NA} and any((one, label) in effort.undated for one in effort.cameras[station]):
                    history = [NA] * len(history)
                add([station, *[label] * (not species), *history])
