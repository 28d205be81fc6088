"""Visits: stays at a camera, cut by time alone and labelled with hindsight. They are derived whenever they are read."""

import re
from bisect import bisect_right, insort
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice

from t3a.base.times import seconds_of
from t3a.store import timeline
from t3a.store.events import apart, rules_of
from t3a.store.hindsight import Hindsight, Sighting
from t3a.store.reader import Results
from t3a.store.records import FrameRecord
from t3a.store.timeline import START, Position

# The id of its first frame under another letter, and the gap where that is not the camera's own.
VISIT_ID = re.compile(r"v([0-9a-f]{19})(?:-(\d+(?:\.\d+)?(?:e[+-]\d+)?|inf))?", re.ASCII)
LONG = 8  # rows, above which a visit that had to be searched for is remembered


@dataclass(frozen=True)
class Visit:
    id: str
    camera: str
    start: datetime
    end: datetime
    frames: int  # with those that retention has dropped
    first: FrameRecord
    last: FrameRecord
    sightings: tuple[Sighting, ...]  # one for each species, the most seen first; an empty visit has its empty label
    emptiness: float  # the lowest P(empty) of the frames that nobody has reviewed
    outvoted: tuple[str, ...]  # labels that were confirmed on a frame, against the rest of the visit
    rows: int  # the frames that the store still has
    mentioned: frozenset[str | None]  # every label that anyone has given any of them
    version: str  # it changes with what reviewers have said and with its frames, and comes back after an undo

    @property
    def label(self) -> str:
        return self.sightings[0].label

    @property
    def labels(self) -> list[str]:
        return [one.label for one in self.sightings]

    @property
    def reviewed(self) -> bool:
        return all(one.reviewed for one in self.sightings) and not self.outvoted

    @property
    def dated(self) -> bool:
        """False for files that hold no capture time."""
        return self.first.time_source != "file"

    def holds(self, frame: FrameRecord) -> bool:
        if frame.camera != self.camera or not frame.label or not frame.time:
            return False
        if not self.dated or frame.time_source == "file":
            return self.first.seq <= frame.seq <= self.last.seq and frame.time_source == self.first.time_source
        return seconds_of(self.start) <= seconds_of(frame.time) <= seconds_of(self.end)

    def label_of(self, frame: FrameRecord) -> str:
        """Of two species, the one that this frame has."""
        return frame.label if frame.label and frame.label in self.labels else self.label


class CameraVisits:
    """One camera's visits, by the gap that it ran under unless another is given. Iterating yields them in order."""

    def __init__(self, results: Results, camera: str, gap: float | None = None) -> None:
        self._results, self._camera = results, camera
        rules = rules_of(results.camera(camera))
        self._gap = rules.gap if gap is None else gap
        self._period = max(rules.max_length, self._gap)
        self._suffix = "" if self._gap == rules.gap else f"-{self._gap:.12g}"
        self._thinned_until = timeline.thinned_until(results, camera)
        self._current: Visit | None = None
        self._following: Iterator[Visit] = iter(())
        self._upcoming: str | None = None  # the id of the frame that begins the next of those
        self._long: list[Visit] = []  # in order

    def __iter__(self) -> Iterator[Visit]:
        return self._after(START)

    def of(self, frame: FrameRecord) -> Visit | None:
        """Return the visit that holds a frame. It is quickest for frames that are asked for in order of time."""
        if not frame.label or not frame.time:
            return None
        if self._current and self._current.holds(frame):
            return self._current
        # Where clocks jump to and fro, a long visit would otherwise be weighed again for each of its frames.
        at = bisect_right(self._long, _place(frame), key=lambda visit: _place(visit.first))
        if at and self._long[at - 1].holds(frame):
            return self._long[at - 1]
        self._current = next(self._following, None) if frame.id == self._upcoming else None
        if not (self._current and self._current.holds(frame)):
            self._following = self._after(self._start_of(frame))
            self._current = next(self._following)
            if self._current.rows > LONG:
                insort(self._long, self._current, key=lambda visit: _place(visit.first))
        return self._current

    def _start_of(self, frame: FrameRecord) -> Position:
        position = timeline.position_of(self._results, frame)
        assert position
        for earlier in timeline.frames_before(self._results, self._camera, position):
            if not self._joined(earlier, frame):
                return timeline.position_of(self._results, earlier) or START
            frame = earlier
        return START

    def _after(self, position: Position) -> Iterator[Visit]:
        seen, rows = None, 0
        for frame in timeline.frames_after(self._results, self._camera, position):
            if seen and not self._joined(seen.last, frame):
                self._upcoming = frame.id
                yield self._visit(seen, rows)
                seen, rows = None, 0
            seen, rows = seen or Hindsight(frame, self._results.model), rows + 1
            event = self._thinned(frame)
            seen.weigh(frame, 1 + event.lost if event and frame.seq == event.stand_in else 1)
        if seen:
            yield self._visit(seen, rows)

    def _joined(self, one: FrameRecord, following: FrameRecord) -> bool:
        assert one.time and following.time
        if "file" in (one.time_source, following.time_source):
            # A file's date may be when its whole card was copied, so it joins only stills that got the same answer.
            if one.time_source != following.time_source or one.number is not None or following.number is not None:
                return one.file == following.file
            if one.first_label != following.first_label:
                return False
        streamed = one.time_source == following.time_source == "clock" and self._period  # it need never pause
        if streamed and seconds_of(one.time) // self._period != seconds_of(following.time) // self._period:
            return False
        if apart(one, following) <= self._gap:
            return True
        return (event := self._thinned(one)) is not None and event == self._thinned(following)

    def _thinned(self, frame: FrameRecord) -> timeline.Thinned | None:
        return timeline.thinned_event(self._results, frame) if frame.seq < self._thinned_until else None

    def _visit(self, seen: Hindsight, rows: int) -> Visit:
        first, last, sightings = seen.first, seen.last, seen.sightings()
        assert first.time and last.time
        return Visit(
            f"v{first.id[1:]}{self._suffix}", self._camera, first.time, last.time, seen.frames, first, last,
            sightings, seen.emptiness, seen.outvoted(sightings), rows, frozenset(seen.mentioned),
            f"{seen.words.hexdigest()[:16]}.{rows}",
        )  # fmt: skip


def _place(frame: FrameRecord) -> tuple[bool, float]:
    assert frame.time
    return (True, frame.seq) if frame.time_source == "file" else (False, seconds_of(frame.time))


def find_visit(results: Results, id: str) -> Visit | None:
    """An id goes on naming its visit after earlier frames have joined it, and given it a new one."""
    found = VISIT_ID.fullmatch(id)
    if not found or not (frame := results.frame(f"f{found[1]}")):
        return None
    return CameraVisits(results, frame.camera, float(found[2]) if found[2] else None).of(frame)


def frames_of(results: Results, visit: Visit) -> Iterator[FrameRecord]:
    """Yield a visit's frames in order of time."""
    start = timeline.position_of(results, visit.first)
    assert start
    return islice(timeline.frames_after(results, visit.camera, start.just_before), visit.rows)
