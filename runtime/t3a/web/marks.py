"""Reviews as the page and the API send them, and what they are answered."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from fastapi import HTTPException
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt

from t3a.base.errors import InputError
from t3a.domain.reviews import MOST_SPECIES, NewReview, StaleReviewError
from t3a.engine.cameras.commands import AddReviews, Command, UndoReviews
from t3a.store import Results, reviews, visits
from t3a.web import schemas
from t3a.web.folder import WITHHELD, Folder, frame_of, visit_of

MAX_MARKS = 500


def _from_pairs(value: Any) -> Any:
    """JavaScript reorders an object's keys if they look like numbers."""
    pairs = isinstance(value, list) and all(isinstance(one, list) and one and isinstance(one[0], str) for one in value)
    return dict(value) if pairs else value


Animals = Annotated[dict[str, StrictInt | None], Field(max_length=MOST_SPECIES), BeforeValidator(_from_pairs)]
Kind = Literal["animal", "person", "vehicle", "empty"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Mark(Strict):
    """Its fields are those of `NewReview`."""

    target: str
    version: str
    animals: Animals
    details: dict[str, str] = {}
    shown: str | None = None
    complete: bool = False


class Marks(Strict):
    marks: list[Mark] = Field(max_length=MAX_MARKS)
    by: str | None = None
    kind: Kind | None = None  # of a label that has none yet


class Undo(Strict):
    revisions: list[Annotated[int, Field(gt=0, lt=1 << 62)]] = Field(max_length=MAX_MARKS)
    by: str | None = None


class Outcome(BaseModel):
    visits: list[schemas.Visit]
    frames: list[schemas.Frame]
    revisions: list[int] = []  # that an undo takes back


class ConflictError(StaleReviewError):
    def __init__(self, cause: StaleReviewError, now: Outcome) -> None:
        super().__init__(*cause.args)
        self.now = now


def mark(folder: Folder, asked: Marks) -> Outcome:
    new = [NewReview(**one.model_dump(exclude={"version"}), by=asked.by, versions=[one.version]) for one in asked.marks]
    return review(folder, AddReviews(new, new_species=bool(asked.kind), kind=asked.kind))


def review(folder: Folder, command: AddReviews) -> Outcome:
    with folder.reading() as results:
        model = results.model
        for one in command.reviews:
            if one.shown and not visit_of(results, one.target).holds(frame_of(results, one.shown)):
                raise InputError(f"frame {one.shown} is not in the visit {one.target}")
            known = filter(None, map(model.find, one.animals))
            if command.kind and not folder.people and not all(map(model.kind_of, known)):
                raise HTTPException(403, "this label's visits are withheld, so it cannot be given a kind here")
    return _save(folder, command, [one.target for one in command.reviews])


def undo(folder: Folder, asked: Undo) -> Outcome:
    with folder.reading() as results:
        entries = filter(None, (reviews.entry(results, revision) for revision in asked.revisions))
        return _save(folder, UndoReviews(asked.revisions, asked.by), [entry.frame for entry in entries])


def _save(folder: Folder, command: Command, targets: Sequence[str]) -> Outcome:
    """A withheld visit takes no change, since one could bring it into view."""
    with folder.changing:
        with folder.reading() as results:
            if any(visit.hidden for visit in _now(folder, results, targets).visits):
                raise HTTPException(403, f"{WITHHELD}, so it cannot be changed here")
        try:
            revisions = folder.change(command)
        except StaleReviewError as error:
            with folder.reading() as results:
                raise ConflictError(error, _now(folder, results, targets)) from None
        with folder.reading() as results:
            return _now(folder, results, targets).model_copy(update={"revisions": revisions})


def _now(folder: Folder, results: Results, targets: Sequence[str]) -> Outcome:
    frames = [(frame := frame_of(results, id), visits.around(results, frame)) for id in targets if id[:1] != "v"]
    found = [*(visit_of(results, id) for id in targets if id[:1] == "v"), *(visit for _, visit in frames if visit)]
    shown = [folder.shown(results, visit) for visit in {visit.id: visit for visit in found}.values()]
    return Outcome(visits=shown, frames=[schemas.Frame.of(*one) for one in frames])
