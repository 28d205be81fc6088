"""Events: runs of one camera's frames, each with one label and a best frame. Archives and live cameras share this."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from t3a.base.times import seconds_of
from t3a.store.reader import Results
from t3a.store.records import CameraRecord, FrameRecord, ModelRecord, stable_id

EMPTY_WEIGHT = 0.2  # an animal names a burst that it was in only briefly, yet one stray frame does not name a long run


@dataclass(frozen=True)
class EventRules:
    gap: float = 60.0  # seconds without a frame that end an event
    lasting: int = 3  # frames in a row that make a change of label last
    max_length: float = 600.0  # seconds


@dataclass(frozen=True)
class Event:
    id: str  # from its camera and first frame
    camera: str
    label: str
    start: datetime
    end: datetime
    frames: int
    first: FrameRecord
    last: FrameRecord  # its frames are the camera's classified ones from `first.seq` to `last.seq`
    best: FrameRecord  # the surest frame with its label; a reviewed one, if there is one
    others: tuple[FrameRecord, ...] = ()  # the like for each other label among its frames

    def telling(self, model: ModelRecord) -> list[FrameRecord]:
        """Its best frame and, where an animal passed in an empty event, the frame that labels its visit."""
        animals = [frame for frame in self.others if model.role_of(frame.label or "") == "animal"]
        if animals and model.role_of(self.label) == "empty":
            return [self.best, max(animals, key=lambda frame: frame.confidence or 0.0)]
        return [self.best]


class Run:
    """The frames of one event or visit so far, as a tally whose size does not grow with them."""

    def __init__(self, first: FrameRecord) -> None:
        self.first = self.last = first
        self.frames = 0
        self.votes: Counter[str] = Counter()
        self.best: dict[str, FrameRecord] = {}
        self.reviewed: str | None = None  # a person's word on an animal outranks the votes

    @property
    def label(self) -> str:
        return self.reviewed or max(self.votes, key=self.votes.__getitem__)

    def add(self, frame: FrameRecord, empty: bool) -> None:
        label, confidence = frame.label or "", frame.confidence or 0.0
        self.last = frame
        self.frames += 1
        self.votes[label] += confidence * (EMPTY_WEIGHT if empty else 1)  # type: ignore[assignment]
        self.offer(label, frame)
        if frame.correction and not empty:
            self.reviewed = label

    def offer(self, label: str, frame: FrameRecord) -> None:
        if label not in self.best or _rank(frame) > _rank(self.best[label]):
            self.best[label] = frame

    def event(self) -> Event:
        first, last = self.first, self.last
        assert first.time and last.time
        id = "e" + stable_id(first.camera, first.id)[1:]
        label = self.label
        others = tuple(frame for other, frame in self.best.items() if other != label)
        return Event(id, first.camera, label, first.time, last.time, self.frames, first, last, self.best[label], others)


def _rank(frame: FrameRecord) -> tuple[bool, float]:
    return frame.correction is not None, frame.confidence or 0.0


def apart(one: FrameRecord, other: FrameRecord) -> float:
    assert one.time and other.time
    return abs(seconds_of(one.time) - seconds_of(other.time))


class EventTracker:
    """Takes one camera's frames in order. An event ends at a gap, a lasting change of label, or its maximum length."""

    def __init__(self, rules: EventRules, roles: Mapping[str, str]) -> None:
        self._rules = rules
        self._empty = {name for name, role in roles.items() if role == "empty"}
        self._run: Run | None = None
        self._doubted: list[FrameRecord] = []  # the latest frames, of one other label, which may begin a new event

    @property
    def current(self) -> Event | None:
        """The event under way. Its id is final; its label and best frame may still change."""
        return self._run.event() if self._run else None

    @property
    def candidates(self) -> dict[str, FrameRecord]:
        """The frames so far that may yet be an event's best, by id."""
        return {frame.id: frame for frame in (*(self._run.best.values() if self._run else ()), *self._doubted)}

    def add(self, frame: FrameRecord) -> list[Event]:
        """Return the events that ended before this frame. Rows of failed files are passed over."""
        if frame.label is None or frame.time is None:
            return []
        ended = []
        if self._run and (
            apart(frame, self._doubted[-1] if self._doubted else self._run.last) > self._rules.gap
            or apart(frame, self._run.first) > self._rules.max_length
        ):
            ended += self.close()
        if self._doubted and frame.label != self._doubted[0].label:
            self._absorb()
        self._doubted.append(frame)
        if self._run and frame.label != self._run.label and not frame.uncertain:
            reviewed = frame.correction is not None and frame.label not in self._empty
            established = self._run.frames >= self._rules.lasting or self._run.reviewed is not None
            if len(self._doubted) >= self._rules.lasting or (reviewed and established):
                ended.append(self._run.event())
                self._run = None
            elif not reviewed:
                return ended
        self._absorb()
        return ended

    def close(self) -> list[Event]:
        """End the event under way, if there is one: the frames have run out, or the gap has passed."""
        self._absorb()
        run, self._run = self._run, None
        return [run.event()] if run else []

    def _absorb(self) -> None:
        for frame in self._doubted:
            self._run = self._run or Run(frame)
            self._run.add(frame, frame.label in self._empty)
        self._doubted.clear()


def rules_of(camera: CameraRecord) -> EventRules:
    return EventRules(**camera.settings.get("events", {}))


def find_event(results: Results, id: str) -> Event | None:
    """Its id is a hash, so this goes through all events."""
    events = (event for camera in results.cameras() for event in stored_events(results, camera.name))
    return next((event for event in events if event.id == id), None)


def stored_events(results: Results, camera: str, *, gap: float | None = None) -> Iterator[Event]:
    """Yield a camera's events with corrections applied, by the rules that it ran under unless `gap` is given."""
    rules = rules_of(results.camera(camera))
    tracker = EventTracker(rules if gap is None else replace(rules, gap=gap), results.model.all_roles)
    frames = results.frames(camera)
    query = "SELECT last_seq, label, frames FROM thinned_events WHERE camera = ? ORDER BY first_seq"
    for last_seq, label, count in results.rows(query, camera):
        yield _thinned_event(frames, last_seq, label, count, results.model.all_roles)
    for frame in frames:
        yield from tracker.add(frame)
    yield from tracker.close()


def _thinned_event(
    frames: Iterator[FrameRecord], last_seq: int, label: str, count: int, roles: Mapping[str, str]
) -> Event:
    """Take the rows that retention left of an event. They still give its id and its best frame, but not its votes."""
    run = None
    for frame in frames:
        if frame.label is not None:
            run = run or Run(frame)
            run.add(frame, roles.get(frame.label) == "empty")
        if frame.seq == last_seq:
            break
    assert run
    run.frames, run.reviewed = count, run.reviewed or (label if label in run.best else None)
    return run.event()
