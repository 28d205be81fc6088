"""A camera's classified frames in the order of their times, which is not always the order in which they were read."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from t3a.store.reader import Results
from t3a.store.records import FrameRecord

ON_TIMELINE = "JOIN timeline ON timeline.frame = frames.key WHERE timeline.camera = ?"
AFTER = "(moment, turn) > (?, ?) ORDER BY moment, turn"
STRIDE = 20_000  # rows that one search passes over


class Position(NamedTuple):
    moment: float
    seq: int

    @property
    def just_before(self) -> "Position":
        return Position(self.moment, self.seq - 1)


START = Position(float("-inf"), 0)
UNDATED = Position(1e12, -1)  # after this lie the files that hold no capture time, as the view `moments` has it


def position_of(results: Results, frame: FrameRecord) -> Position | None:
    """The row of a failed file has none."""
    row = results.row("SELECT moment, turn FROM frames JOIN timeline ON frame = key WHERE id = ?", frame.id)
    return Position(*row) if row else None


def frames_after(results: Results, camera: str, position: Position = START) -> Iterator[FrameRecord]:
    return results.frames_where(f"{ON_TIMELINE} AND {AFTER}", camera, *position)


def frames_before(results: Results, camera: str, position: Position) -> Iterator[FrameRecord]:
    """The nearest first."""
    condition = "(moment, turn) < (?, ?) ORDER BY moment DESC, turn DESC"
    return results.frames_where(f"{ON_TIMELINE} AND {condition}", camera, *position)


def span(results: Results, camera: str) -> tuple[datetime, datetime] | None:
    """Return the times of the first and last frames that have one of their own."""
    first, last = next(frames_after(results, camera), None), next(frames_before(results, camera, UNDATED), None)
    return (first.time, last.time) if first and first.time and last and last.time else None


def search(
    results: Results, camera: str, position: Position, label: str | None, reviewed: bool
) -> tuple[Position | None, bool]:
    """Look one stride ahead for a frame that may have this label, if one is given, and is reviewed, if it must be.

    Returns where the search stopped, or None at the end, and whether it found one there.
    """
    ahead = f"SELECT * FROM timeline WHERE camera = ? AND {AFTER}"
    query = f"""SELECT moment, turn FROM ({ahead} LIMIT {STRIDE}) AS ahead
        CROSS JOIN frames ON key = ahead.frame LEFT JOIN corrections ON corrections.frame = key
        WHERE (?4 IS NULL OR ?4 IN (frames.label, corrections.label) OR animals IS NOT NULL
            OR instr(subjects, ?5)) AND (NOT ?6 OR corrections.label IS NOT NULL) LIMIT 1"""
    if row := results.row(query, camera, *position, label, json.dumps(label), reviewed):
        return Position(*row), True
    row = results.row(f"SELECT moment, turn FROM ({ahead} LIMIT 1 OFFSET {STRIDE - 1})", camera, *position)
    return (Position(*row) if row else None), False


class Thinned(NamedTuple):
    """An event of which retention has left only a few rows."""

    stand_in: int  # the `seq` of the frame that stands for the others: the surest with the event's label
    lost: int


def thinned_event(results: Results, frame: FrameRecord) -> Thinned | None:
    query = """SELECT first_seq, last_seq, label, frames FROM thinned_events WHERE camera = ? AND first_seq <= ?
        ORDER BY first_seq DESC LIMIT 1"""
    row = results.row(query, frame.camera, frame.seq)
    if not row or frame.seq > row[1]:
        return None
    query = """SELECT seq, ?5 - count(*), max((label = ?4) + confidence) FROM frames
        WHERE camera = ?1 AND seq BETWEEN ?2 AND ?3 AND label IS NOT NULL"""
    return Thinned(*results.row(query, frame.camera, *row)[:2])


def thinned_until(results: Results, camera: str) -> int:
    """Return the `seq` from which a camera still has all its rows. An event begins there."""
    row = results.row("SELECT last_seq FROM thinned_events WHERE camera = ? ORDER BY first_seq DESC LIMIT 1", camera)
    return row[0] + 1 if row else 0
