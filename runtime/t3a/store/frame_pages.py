"""Frames a page at a time, by camera and turn. The work for one page is bounded, however large the store is."""

import json

from t3a.base.times import seconds_of
from t3a.store.reader import Results
from t3a.store.records import FrameRecord
from t3a.store.timeline import Position
from t3a.store.visit_pages import ANY_ZONE, EFFORT, VISIT_COST, VisitFilter, cursor_of, parse_cursor
from t3a.store.visits import CameraVisits, Visit

STRIDE = 5000  # turns that one search passes over
STRIDE_COST = 250
# It may let through more than the filter does.
CANDIDATES = """WHERE frames.camera = ?1 AND seq > ?2 AND seq <= ?3
    AND (?4 IS NULL OR ?4 IN (frames.label, corrections.label) OR animals IS NOT NULL OR instr(subjects, ?5))
    AND (?6 IS NULL OR ?6 = (corrections.label IS NOT NULL))
    AND coalesce(CASE WHEN corrections.label IS NULL THEN confidence END, 1) BETWEEN ?7 AND ?8
    AND (?9 IS NULL OR (SELECT moment FROM timeline WHERE timeline.frame = frames.key) BETWEEN ?9 AND ?10)
    ORDER BY seq"""


def frame_page(
    results: Results, wanted: VisitFilter, cursor: str | None = None, *, limit: int = 50
) -> tuple[list[tuple[FrameRecord, Visit | None]], str | None]:
    """Like `visit_page`, for frames, each with its visit. Rows of failed files pass only an empty filter."""
    start_camera, (_, start) = parse_cursor(cursor) if cursor else ("", (0, -1))
    earliest = seconds_of(wanted.since) - ANY_ZONE if wanted.since else float("-inf") if wanted.until else None
    values = (
        wanted.label, json.dumps(wanted.label), wanted.reviewed, wanted.min_confidence, wanted.max_confidence,
        earliest, seconds_of(wanted.until) + ANY_ZONE if wanted.until else 1e11,
    )  # fmt: skip
    page: list[tuple[FrameRecord, Visit | None]] = []
    effort, visit = 0, None
    for camera in [results.camera(wanted.camera)] if wanted.camera else results.cameras():
        if (name := camera.name) < start_camera:
            continue
        visits, seq = CameraVisits(results, name), max(start, -1) if name == start_camera else -1
        while seq < camera.next_seq - 1:
            if effort >= EFFORT:
                return page, cursor_of(name, Position(0, seq))
            end = min(seq + STRIDE, camera.next_seq - 1)
            for frame in results.frames_where(CANDIDATES, name, seq, end, *values):
                if len(page) >= limit or effort >= EFFORT:
                    return page, cursor_of(name, Position(0, frame.seq - 1))
                effort += 1
                if _admits(wanted, frame):
                    visit, before = visits.of(frame), visit
                    effort += visit.rows + VISIT_COST if visit and visit is not before else 0
                    page.append((frame, visit))
                    effort += 1  # to word it
            seq, effort = end, effort + VISIT_COST + STRIDE_COST * (end - seq) // STRIDE
    return page, None


def _admits(wanted: VisitFilter, frame: FrameRecord) -> bool:
    if frame.status != "ok":
        return wanted == VisitFilter(wanted.camera)
    return wanted.label in (None, *frame.labels) and wanted.spans(frame)
