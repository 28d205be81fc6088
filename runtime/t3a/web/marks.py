"""A reviewer's marks, as corrections that are saved only if nobody else has changed the same frames meanwhile."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, model_validator

from t3a.base.errors import InputError, StoreBusyError
from t3a.engine.cameras import Command
from t3a.store import FrameRecord, Results
from t3a.store.records import Correction
from t3a.store.reviews import MOST_SPECIES, checked_correction, review
from t3a.store.visits import frames_of
from t3a.web import schemas as shapes
from t3a.web.folder import Folder, frame_of, visit_around, visit_of

MAX_MARKS = 500
TRIES = 5  # of a change that other processes keep getting ahead of


def _from_pairs(value: Any) -> Any:
    """JavaScript reorders an object's keys if they look like numbers."""
    pairs = isinstance(value, list) and all(isinstance(one, list) and one and isinstance(one[0], str) for one in value)
    return dict(value) if pairs else value


Animals = Annotated[dict[str, StrictInt | None], Field(max_length=MOST_SPECIES), BeforeValidator(_from_pairs)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Mark(Strict):
    visit: str | None = None
    frame: str | None = None
    version: str | None = None  # that the reviewer saw
    animals: Animals  # the main label first; none withdraws

    @model_validator(mode="after")
    def _one_target(self) -> "Mark":
        if (self.visit is None) == (self.frame is None):
            raise ValueError("expected either visit or frame")
        return self


class Marks(Strict):
    marks: list[Mark] = Field(max_length=MAX_MARKS)
    new_species: bool = False


class Undo(Strict):
    """Each list has a `Correction` for each frame. The client keeps it, so the server keeps no history."""

    restore: list[tuple[str, str | None, Animals]]
    expected: list[tuple[str, str | None, Animals]]
    visits: list[str]
    frames: list[str]


class Outcome(BaseModel):
    visits: list[shapes.Visit]
    frames: list[shapes.Frame]
    undo: Undo | None = None


class ConflictError(InputError):
    def __init__(self, now: Outcome) -> None:
        super().__init__(
            "someone else has changed this since you saw it, or it has gained frames, so nothing was saved. "
            "Look at it again, and send its new version."
        )
        self.now = now


Plan = tuple[list[Correction], list[FrameRecord]]  # and the frames that they were worked out from


def mark(folder: Folder, asked: Marks) -> Outcome:
    def plan(results: Results) -> Plan:
        corrections, basis, stale = [], [], []
        for one in asked.marks:
            if one.visit is not None:
                visit = visit_of(results, one.visit)
                frames, version = list(frames_of(results, visit)), visit.version
            else:
                frames = [frame_of(results, one.frame or "")]
                version = shapes.version_of(frames[0])
            wanted = _corrections(results, one, frames, asked.new_species)
            if one.version in (None, version):
                corrections += wanted
                basis += frames
            elif not _in_place(wanted, frames):  # as they are when a mark is repeated because its answer was lost
                stale.append(one)
        if stale:
            raise ConflictError(_now(folder, results, *_targets(stale)))
        return corrections, basis

    return _save(folder, plan, *_targets(asked.marks), new_species=asked.new_species)


def undo(folder: Folder, step: Undo) -> Outcome:
    def plan(results: Results) -> Plan:
        restore = [Correction(*one) for one in step.restore]
        frames = [frame_of(results, one.frame) for one in restore]
        held = list(map(Correction.on, frames))
        if held == restore:
            return [], []
        if held != step.expected:
            raise ConflictError(_now(folder, results, step.visits, step.frames))
        return restore, frames

    return _save(folder, plan, step.visits, step.frames, new_species=True)


def _targets(marks: Sequence[Mark]) -> tuple[list[str], list[str]]:
    return [one.visit for one in marks if one.visit], [one.frame for one in marks if one.frame]


def _corrections(results: Results, one: Mark, frames: list[FrameRecord], new_species: bool) -> list[Correction]:
    first = frames[0]
    if first.status != "ok":
        raise InputError(f"{first.id} is the row of a file that could not be read, so it cannot take a label")
    if one.frame and list(one.animals.values()) == [None] and not first.named:  # just as `t3a correct` has it
        return [checked_correction(Correction(first.id, next(iter(one.animals))), results.model, new_species)]
    return review(frames, one.animals, results.model, new_species=new_species)


def _in_place(corrections: list[Correction], frames: list[FrameRecord]) -> bool:
    """Which of a visit's frames carries its species and counts does not matter."""
    by_id = {frame.id: frame for frame in frames}

    def gist(words: list[Correction]) -> object:
        named = {pair for one in words for pair in ({one.label: None} | dict(one.animals or {})).items()}
        return [one.label for one in words], {name for name, _ in named}, {pair for pair in named if pair[1]}

    held = [Correction.on(by_id[one.frame]) for one in corrections]
    return gist(held) == gist([one.upon(by_id[one.frame]) for one in corrections])


def _save(
    folder: Folder, plan: Callable[[Results], Plan], visits: list[str], frames: list[str], *, new_species: bool
) -> Outcome:
    with folder.changing:
        for _ in range(TRIES):
            with folder.reading() as results:
                corrections, basis = plan(results)
            if _saved(folder, corrections, basis, new_species):
                break
        else:
            raise StoreBusyError("another program keeps changing these frames; try again")
        with folder.reading() as results:
            outcome = _now(folder, results, visits, frames)
    before = {frame.id: frame for frame in basis}
    after = {one.frame: one.upon(before[one.frame]) for one in corrections}
    restore = [Correction.on(before[id]) for id in after]
    step = {"restore": restore, "expected": [*after.values()], "visits": visits, "frames": frames}
    outcome.undo = Undo.model_validate(step)
    return outcome


def _saved(folder: Folder, corrections: list[Correction], basis: list[FrameRecord], new_species: bool) -> bool:
    """Return False if another process got to one of the frames first."""
    expected = list(map(Correction.on, basis))
    try:
        if corrections:
            folder.change(Command("correct", corrections=corrections, new_species=new_species, expected=expected))
    except InputError:
        with folder.reading() as results:
            if all(Correction.on(frame_of(results, one.frame)) == one for one in expected):
                raise
        return False
    return True


def _now(folder: Folder, results: Results, visit_ids: list[str], frame_ids: list[str]) -> Outcome:
    frames = [(frame := frame_of(results, id), visit_around(results, frame)) for id in frame_ids]
    visits = [*(visit_of(results, id) for id in visit_ids), *(visit for _, visit in frames if visit)]
    return Outcome(
        visits=[folder.shown(results, visit) for visit in {visit.id: visit for visit in visits}.values()],
        frames=[shapes.Frame.of(*one) for one in frames],
    )
