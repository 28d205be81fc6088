"""The one rule for where a visit ends. It goes by the answers given at the time, so no review or upgrade moves a cut.

Every visit ends at a pause. A continuous camera never pauses, so its visit also ends when the scene changes: something
comes into view, or has gone, or, for a model with no empty class, the state is another.
"""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass

from t3a.base.times import VISIT_GAP, paused, seconds_of
from t3a.domain.records import CameraRecord, FrameRecord, ModelRecord
from t3a.domain.tally import Tally, Visit

# Frames at which a stream's visit is cut anyway, which bounds what a review of it costs and what retention must keep.
MOST_FRAMES, MOST_EMPTY = 20_000, 600
LONG_STAY, PATIENCE = 10, 2  # after so many frames, an animal may go unseen for so many times `lasting`
NOTHING, SOMETHING = "\0nothing", "\0something"  # scenes; a state goes by its label


@dataclass(frozen=True)
class VisitRules:
    gap: float = VISIT_GAP  # seconds without a frame
    lasting: int = 3  # frames in a row which show that something has gone, or that a state has changed
    max_length: float | None = None  # seconds after which a stream's visit ends anyway
    continuous: bool = False  # the camera is watched; frames that are timed on arrival always count so

    @classmethod
    def of(cls, camera: CameraRecord) -> "VisitRules":
        return cls(**camera.settings.get("visits", {}))

    def never_pauses(self, frame: FrameRecord) -> bool:
        """An upload with a capture time may be one of a trap's burst. Without one, it is timed on arrival."""
        return frame.time_source == "clock" or (self.continuous and (not frame.file or frame.time_source == "file"))


class Cutter:
    """Takes one camera's classified frames in order of time."""

    def __init__(self, rules: VisitRules, model: ModelRecord, kept: Container[tuple[str, str]] = ()) -> None:
        self._rules, self._model, self._kept = rules, model, kept
        self._tally: Tally | None = None
        self._scene = ""
        self._doubted: list[FrameRecord] = []  # the latest frames, of another scene, which may begin the next visit

    @property
    def last(self) -> FrameRecord | None:
        return self._doubted[-1] if self._doubted else self._tally.last if self._tally else None

    @property
    def candidates(self) -> set[str]:
        """The ids of the frames so far that may yet be a visit's best."""
        return {frame.id for frame in (*(self._tally.best.values() if self._tally else ()), *self._doubted)}

    @property
    def watches_state(self) -> bool:
        return self._scene not in (NOTHING, SOMETHING)

    def current(self) -> Visit | None:
        """Return the visit under way, as it would be if no frame followed. Its id is final."""
        if self._tally is None:
            return None
        tally = self._tally.copy() if self._doubted else self._tally
        for frame in self._doubted:
            tally.add(frame)
        return tally.visit()

    def add(self, frame: FrameRecord) -> Visit | None:
        """Return the visit that this frame shows to have ended, if any."""
        scene, last = self._scene_of(frame), self.last
        if not (self._tally and last) or self._cut_between(last, frame, self._tally):
            return self._begin(self.current(), [frame], scene)
        if self._doubted and scene != self._scene_of(self._doubted[0]):
            self._absorb()
        self._doubted.append(frame)
        if self._is_triggered(frame) or scene == self._scene:
            self._absorb()
        elif self._scene == NOTHING:
            if self._has_lasted(self._tally.first, last):
                return self._begin(self._tally.visit(), self._doubted, scene)
            self._scene = scene
            self._absorb()
        elif self._is_lasting(self._tally) and self._has_lasted(self._doubted[0], frame):
            return self._begin(self._tally.visit(), self._doubted, scene)
        return None

    def _scene_of(self, frame: FrameRecord) -> str:
        label = frame.first_label or ""
        if self._model.role_of(label) == "empty":
            return NOTHING
        return SOMETHING if self._model.has_empty or frame.subjects is not None else label

    def _is_lasting(self, tally: Tally) -> bool:
        patient = self._scene == SOMETHING and tally.frames >= LONG_STAY
        return sum(one.weight for one in self._doubted) >= self._rules.lasting * (PATIENCE if patient else 1)

    def _is_triggered(self, frame: FrameRecord) -> bool:
        return frame.file is not None and (not self._rules.continuous or frame.number is not None)

    def _has_lasted(self, first: FrameRecord, last: FrameRecord) -> bool:
        """Whoever gives times may be passing on a trap's bursts, which no change within the gap cuts."""
        at_once = self._rules.never_pauses(last) or (self._rules.continuous and self.watches_state)
        return at_once or self._apart(first, last, self._rules.gap)

    def _cut_between(self, one: FrameRecord, following: FrameRecord, tally: Tally) -> bool:
        if "file" in (one.time_source, following.time_source):
            # A file's date may be when its whole card was copied, so it joins only stills that got the same answer.
            if one.time_source != following.time_source or one.number is not None or following.number is not None:
                return one.file != following.file
            if self._is_triggered(following) and one.first_label != following.first_label:
                return True
        if not self._is_triggered(following):
            if tally.frames + len(self._doubted) >= (MOST_EMPTY if self._scene == NOTHING else MOST_FRAMES):
                return True
            if self._rules.max_length and self._apart(tally.first, following, self._rules.max_length):
                return True
        return not following.joined and self._apart(one, following, self._rules.gap)

    @staticmethod
    def _apart(one: FrameRecord, other: FrameRecord, seconds: float) -> bool:
        assert one.time and other.time
        return paused(seconds_of(one.time), seconds_of(other.time), seconds)

    def _begin(self, ended: Visit | None, frames: list[FrameRecord], scene: str) -> Visit | None:
        self._tally, self._scene, self._doubted = Tally(frames[0], self._model, self._kept), scene, frames
        self._absorb()
        return ended

    def _absorb(self) -> None:
        assert self._tally
        for frame in self._doubted:
            self._tally.add(frame)
        self._doubted = []


def cut(
    frames: Iterable[FrameRecord], rules: VisitRules, model: ModelRecord, kept: Container[tuple[str, str]] = ()
) -> Iterator[Visit]:
    cutter = Cutter(rules, model, kept)
    yield from filter(None, map(cutter.add, frames))
    yield from filter(None, [cutter.current()])
