"""Reads the table of visits."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any

from t3a.base.times import paused, seconds_of
from t3a.domain import privacy
from t3a.domain.records import UNDATED, FrameRecord, Position
from t3a.domain.tally import Sighting, Visit
from t3a.domain.visits import VisitRules, cut
from t3a.store.reader import Reader

# The id of its first frame under another letter, and the gap where that is not the camera's own.
VISIT_ID = re.compile(r"v([0-9a-f]{19})(?:-(\d+(?:\.\d+)?(?:e[+-]\d+)?|inf))?", re.ASCII)
START, END = Position(-1e18, 0), Position(1e18, 0)
NEAR = 100  # visits on either side that may make one private


class CameraVisits:
    """One camera's visits, in order of time. With another gap than its own, they are cut anew from all its frames,
    and keep every species that it has with its own."""

    def __init__(self, results: Reader, camera: str, gap: float | None = None) -> None:
        self._results, self._camera = results, camera
        self._latest: Visit | None = None
        self._recut: list[Visit] | None = None
        if gap is not None and gap != (rules := VisitRules.of(results.camera(camera))).gap:
            kept = {(one.best.id, one.label) for visit in after(results, camera) for one in visit.sightings}
            found = cut(frames_between(results, camera), replace(rules, gap=gap), results.model, kept)
            self._recut = [replace(visit, id=f"{visit.id}-{gap:.12g}") for visit in found]

    def __iter__(self) -> Iterator[Visit]:
        return after(self._results, self._camera) if self._recut is None else iter(self._recut)

    def of(self, frame: FrameRecord) -> Visit | None:
        """Return the visit that holds a frame. The row of a failed file has none."""
        if frame.status != "ok":
            return None
        if self._recut is not None:
            return self._recut[bisect_right(self._recut, frame.position, key=lambda visit: visit.first) - 1]
        if not (self._latest and self._latest.holds(frame)):
            self._latest = next(before(self._results, self._camera, frame.position), None)
        return self._latest


def after(
    results: Reader, camera: str, start: Position = START, condition: str = "1", *values: object
) -> Iterator[Visit]:
    """Yield the visits that begin there or later."""
    clauses = f"camera = ? AND (moment, seq) >= (?, ?) AND {condition} ORDER BY moment, seq"
    return _select(results, camera, clauses, results.key(camera), *start, *values)


def before(results: Reader, camera: str, start: Position = END) -> Iterator[Visit]:
    """Yield the visits that begin there or earlier, the nearest first."""
    clauses = "camera = ? AND (moment, seq) <= (?, ?) ORDER BY moment DESC, seq DESC"
    return _select(results, camera, clauses, results.key(camera), *start)


def keys(results: Reader) -> dict[int, str]:
    """Return each visit's camera, by a key that is another as soon as anything about the visit is."""
    return dict(
        results.rows(
            "SELECT visits.key, name FROM visits JOIN cameras ON cameras.key = camera ORDER BY name, moment, seq"
        )
    )


def with_key(results: Reader, camera: str, key: int) -> Visit:
    return next(_select(results, camera, "key = ?", key))


def around(results: Reader, frame: FrameRecord) -> Visit | None:
    return CameraVisits(results, frame.camera).of(frame)


def id_around(results: Reader, frame: str) -> str:
    visit = (found := results.frame(frame)) and around(results, found)
    return visit.id if visit else ""


def find_visit(results: Reader, id: str) -> Visit | None:
    """An id goes on naming its visit after earlier frames have joined it, and given it a new one."""
    found = VISIT_ID.fullmatch(id)
    if not found or not (frame := results.frame(f"f{found[1]}")):
        return None
    return CameraVisits(results, frame.camera, float(found[2]) if found[2] else None).of(frame)


def frames_between(
    results: Reader, camera: str, first: Position = START, last: Position = END
) -> Iterator[FrameRecord]:
    clauses = """WHERE frames.camera = ? AND frames.label IS NOT NULL AND (moment, seq) BETWEEN (?, ?) AND (?, ?)
        ORDER BY moment, seq"""
    return results.frames_where(clauses, results.key(camera), *first, *last)


def frames_of(results: Reader, visit: Visit) -> Iterator[FrameRecord]:
    """Yield a visit's frames in order of time."""
    return frames_between(results, visit.camera, visit.first, visit.last)


def span(results: Reader, camera: str) -> tuple[datetime, datetime] | None:
    """Return the times of the first and last frames that have one of their own."""
    last = next(before(results, camera, Position(UNDATED, -1)), None)
    return (next(after(results, camera)).start, last.end) if last else None


def is_private(results: Reader, visit: Visit) -> bool:
    return privacy.is_private(visit, _neighbours(results, visit), results.model)


def _neighbours(results: Reader, visit: Visit) -> Iterator[Visit]:
    gap = VisitRules.of(results.camera(visit.camera)).gap
    earlier = before(results, visit.camera, visit.first._replace(seq=visit.first.seq - 1))
    later = after(results, visit.camera, visit.last._replace(seq=visit.last.seq + 1))
    for others, edge, facing in ((earlier, visit.start, "end"), (later, visit.end, "start")):
        for other in islice(others, 1 if visit.dated else NEAR):
            if paused(seconds_of(edge), seconds_of(getattr(other, facing)), gap):
                break
            yield other


def _select(results: Reader, camera: str, clauses: str, *values: object) -> Iterator[Visit]:
    query = f"SELECT moment, seq, labels, about FROM visits WHERE {clauses}"
    return results.records(partial(_visit, results, camera), query, *values)


def _visit(results: Reader, camera: str, row: Sequence[Any]) -> Visit:
    moment, seq, labels, about = row
    id, start, end, source, last, frames, emptiness, mentioned, revision, seen = json.loads(about)
    time, sightings = datetime.fromisoformat, []
    for label, (count, showing, since, until, confidence, reviewed, uncertain, by, details, best) in zip(
        json.loads(labels), seen, strict=True
    ):
        if (frame := results.frame_at(camera, best)) is None:
            raise LookupError(f"visit {id} has lost its best frame")
        sightings.append(
            Sighting(
                label, count, showing, time(since), time(until), confidence, reviewed, uncertain, by, details, frame
            )
        )
    return Visit(
        id, camera, time(start), time(end), source, Position(moment, seq), Position(*last), frames, emptiness,
        frozenset(mentioned), revision, tuple(sightings),
    )  # fmt: skip
