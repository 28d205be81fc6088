"""Visits and frames a page at a time, camera by camera, and the reviews of one visit."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from t3a.base.errors import InputError
from t3a.base.times import seconds_from, seconds_of
from t3a.domain.records import UNDATED, FrameRecord, Position, Review, moment_of
from t3a.domain.tally import Visit
from t3a.store import reviews, visits
from t3a.store.reader import Reader

ANY_ZONE = 86400
STRIDE = 50_000  # frames that one page looks through
# It may let through more than the filter does.
CANDIDATES = """WHERE frames.camera = ?1 AND seq >= ?2 AND seq < ?3 AND moment BETWEEN ?4 AND ?5
    AND (?6 OR corrections.animals IS NOT NULL OR EXISTS (SELECT 1 FROM json_each(?7)
        WHERE value IN (frames.label, corrections.label)) OR subjects != '[]')
    AND (?8 IS NULL OR ?8 = (corrections.label IS NOT NULL))
    AND coalesce(CASE WHEN corrections.label IS NULL THEN confidence END, 1) BETWEEN ?9 AND ?10
    ORDER BY seq"""


@dataclass(frozen=True)
class Filter:
    camera: str | None = None
    label: str | None = None
    since: datetime | None = None  # of a visit's start; without a zone, as the camera's clock read
    until: datetime | None = None
    min_confidence: float = 0.0
    max_confidence: float = 1.0
    reviewed: bool | None = None

    @property
    def moments(self) -> tuple[float, float]:
        earliest = seconds_of(self.since) - ANY_ZONE if self.since else visits.START.moment
        return earliest, seconds_of(self.until) + ANY_ZONE if self.until else visits.END.moment

    def spans(self, time: datetime | None, time_source: str | None) -> bool:
        """Only a time of a frame's own can lie between `since` and `until`."""
        if not time or moment_of(time, time_source) == UNDATED:
            return not (self.since or self.until)
        return min(seconds_from(self.since or time, time), seconds_from(time, self.until or time)) >= 0

    def admits(self, visit: Visit) -> bool:
        return (
            self.reviewed in (None, visit.reviewed)
            and self.spans(visit.start, visit.time_source)
            and any(
                self.label in (None, one.label) and self.min_confidence <= one.confidence <= self.max_confidence
                for one in visit.sightings
            )
        )


def visit_page(results: Reader, wanted: Filter, cursor: str | None, limit: int) -> tuple[list[Visit], str | None]:
    """Return the visits from `cursor` on, and the cursor to go on from, which is None at the end."""
    condition = """moment <= ? AND instr(labels, ?) AND coalesce(reviewed = ?, 1) AND (? OR EXISTS (
        SELECT 1 FROM json_each(about, '$[9]') WHERE json_extract(value, '$[4]') BETWEEN ? AND ?))"""
    (earliest, latest), confidences = wanted.moments, (wanted.min_confidence, wanted.max_confidence)
    values = latest, json.dumps(wanted.label) if wanted.label else "[", wanted.reviewed, confidences == (0, 1)
    page: list[Visit] = []
    for camera, start in _cameras(results, wanted, cursor):
        for visit in visits.after(results, camera, max(start, Position(earliest, 0)), condition, *values, *confidences):
            if len(page) == limit:
                return page, cursor_at(camera, visit.first)
            page += [visit] if wanted.admits(visit) else []
    return page, None


def frame_page(
    results: Reader, wanted: Filter, cursor: str | None, limit: int
) -> tuple[list[tuple[FrameRecord, Visit | None]], str | None]:
    """Like `visit_page`, for frames, each with its visit. A page may be short or empty although more follow."""
    spelled = [wanted.label, *(name for name, usual in results.spellings.items() if usual == wanted.label)]
    values = not wanted.label, json.dumps(spelled), wanted.reviewed, wanted.min_confidence, wanted.max_confidence
    page: list[tuple[FrameRecord, Visit | None]] = []
    room = STRIDE
    for camera, (_, start) in _cameras(results, wanted, cursor):
        of_camera, end = visits.CameraVisits(results, camera), start + room
        for frame in results.frames_where(CANDIDATES, results.key(camera), start, end, *wanted.moments, *values):
            if len(page) == limit:
                return page, cursor_at(camera, frame.position)
            if frame.status != "ok":  # which passes only an empty filter
                page += [(frame, None)] if wanted == Filter(wanted.camera) else []
            elif wanted.label in (None, *frame.labels) and wanted.spans(frame.time, frame.time_source):
                page.append((frame, of_camera.of(frame)))
        if (room := end - results.camera(camera).next_seq) < 0:
            return page, cursor_at(camera, Position(0, end))
    return page, None


def history(results: Reader, visit: Visit) -> list[Review]:
    """Return the entries of the log that touched any of its frames, the oldest first."""
    clauses = """WHERE revision IN (SELECT revision FROM frames JOIN replaced ON replaced.frame = frames.key
        WHERE frames.camera = ? AND (moment, seq) BETWEEN (?, ?) AND (?, ?))"""
    return [one for _, one in reviews.log(results, clauses, results.key(visit.camera), *visit.first, *visit.last)]


def cursor_at(camera: str, position: Position) -> str:
    """It can stand in an address as it is."""
    return f"{position.moment!r}:{position.seq}:{camera}".encode().hex()


def _cameras(results: Reader, wanted: Filter, cursor: str | None) -> Iterator[tuple[str, Position]]:
    try:
        moment, seq, first = bytes.fromhex(cursor).decode().split(":", 2) if cursor else ("0", "0", "")
        if not 0 <= (position := Position(float(moment), int(seq))).seq < 1 << 62 or "nan" in moment.lower():
            raise ValueError
    except ValueError:
        raise InputError(f"{str(cursor)[:80]!r} is not a cursor; expected the one that the page before gave") from None
    for name in [wanted.camera] if wanted.camera else [camera.name for camera in results.cameras()]:
        if name >= first:
            yield name, position if name == first else visits.START
