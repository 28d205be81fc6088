"""Visits a page at a time, by camera and time. The work for one page is bounded, however large the store is."""

from dataclasses import dataclass
from datetime import datetime

from t3a.base.errors import InputError
from t3a.base.times import seconds_from, seconds_of
from t3a.store import timeline
from t3a.store.reader import Results
from t3a.store.records import FrameRecord
from t3a.store.timeline import START, Position
from t3a.store.visits import CameraVisits, Visit

EFFORT = 2500  # frames that are read for one page
STRIDE_COST = 500  # a search that finds nothing takes about as long as reading so many
VISIT_COST = 5
ANY_ZONE = 86400


@dataclass(frozen=True)
class VisitFilter:
    camera: str | None = None
    label: str | None = None
    since: datetime | None = None  # of the visit's start; without a zone, as the camera's clock read
    until: datetime | None = None
    min_confidence: float = 0.0
    max_confidence: float = 1.0
    reviewed: bool | None = None

    def spans(self, frame: FrameRecord) -> bool:
        """Whether it lies between `since` and `until`. Only a frame with a time of its own can."""
        if not frame.time or frame.time_source == "file":
            return not (self.since or self.until)
        time = frame.time
        return min(seconds_from(self.since or time, time), seconds_from(time, self.until or time)) >= 0

    def admits(self, visit: Visit) -> bool:
        return (
            self.reviewed in (None, visit.reviewed)
            and self.spans(visit.first)
            and any(
                self.label in (None, one.label) and self.min_confidence <= one.confidence <= self.max_confidence
                for one in visit.sightings
            )
        )


def visit_page(
    results: Results, wanted: VisitFilter, cursor: str | None = None, *, limit: int = 50, gap: float | None = None
) -> tuple[list[Visit], str | None]:
    """Return the visits that follow `cursor`, and the cursor to go on from, which is None at the end.

    Where few visits pass the filter, a page may be short or empty although more follow.
    """
    start_camera, start = parse_cursor(cursor) if cursor else ("", START)
    names = [results.camera(wanted.camera).name] if wanted.camera else [camera.name for camera in results.cameras()]
    earliest = Position(seconds_of(wanted.since) - ANY_ZONE, 0) if wanted.since else START
    latest = seconds_of(wanted.until) + ANY_ZONE if wanted.until else float("inf")
    page: list[Visit] = []
    effort = 0
    for name in (name for name in names if name >= start_camera):
        visits = CameraVisits(results, name, gap)
        position: Position | None = max(start if name == start_camera else START, earliest)
        while position and position.moment <= latest:
            if len(page) >= limit or effort >= EFFORT:
                return page, cursor_of(name, position)
            position, found = timeline.search(results, name, position, wanted.label, bool(wanted.reviewed))
            if position and found:
                frame = results.frame_at(name, position.seq)
                visit = frame and visits.of(frame)
                assert visit
                page += [visit] if wanted.admits(visit) else []
                position, effort = timeline.position_of(results, visit.last), effort + visit.rows + VISIT_COST
            else:
                effort += STRIDE_COST if position else VISIT_COST
    return page, None


def cursor_at(results: Results, visit: Visit) -> str:
    """Return the cursor of the page that begins with this visit."""
    position = timeline.position_of(results, visit.first)
    assert position
    return cursor_of(visit.camera, position.just_before)


def cursor_of(camera: str, position: Position) -> str:
    return f"{position.moment!r}:{position.seq}:{camera}"


def parse_cursor(cursor: str) -> tuple[str, Position]:
    try:
        moment, seq, camera = cursor.split(":", 2)
        if abs(int(seq)) >> 62 or "nan" in moment.lower():
            raise ValueError
        return camera, Position(float(moment), int(seq))
    except ValueError:
        raise InputError(f"{cursor[:80]!r} is not a cursor; expected the one that the page before gave") from None
