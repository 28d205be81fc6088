"""Reviews as the page and the API send them, and what they are answered."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, model_validator

from t3a.domain.reviews import MOST_SPECIES, NewReview, StaleReviewError
from t3a.engine.cameras.commands import AddReviews, Command, UndoReviews
from t3a.store import visits
from t3a.web import schemas
from t3a.web.folder import Folder, frame_of, visit_of

MAX_MARKS = 500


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
    revisions: list[Annotated[int, Field(gt=0, lt=1 << 62)]] = Field(max_length=MAX_MARKS)
    visits: list[str]
    frames: list[str]


class Outcome(BaseModel):
    visits: list[schemas.Visit]
    frames: list[schemas.Frame]
    undo: Undo | None = None


class ConflictError(StaleReviewError):
    def __init__(self, cause: StaleReviewError, now: Outcome) -> None:
        super().__init__(*cause.args)
        self.now = now


def mark(folder: Folder, asked: Marks) -> Outcome:
    reviews = [
        NewReview(one.visit or one.frame or "", one.animals, versions=[one.version] if one.version else [])
        for one in asked.marks
    ]
    visit_ids = [one.visit for one in asked.marks if one.visit is not None]
    return review(
        folder, reviews, visit_ids, [one.frame for one in asked.marks if one.frame is not None], asked.new_species
    )


def review(
    folder: Folder, reviews: Sequence[NewReview], visit_ids: list[str], frame_ids: list[str], new_species: bool
) -> Outcome:
    with folder.reading() as results:  # so that one which is not there is a 404
        _ = [visit_of(results, id) for id in visit_ids], [frame_of(results, id) for id in frame_ids]
    return _save(folder, AddReviews(reviews, new_species), visit_ids, frame_ids)


def undo(folder: Folder, step: Undo) -> Outcome:
    return _save(folder, UndoReviews(step.revisions), step.visits, step.frames)


def _save(folder: Folder, command: Command, visit_ids: list[str], frame_ids: list[str]) -> Outcome:
    with folder.changing:
        try:
            step = Undo(revisions=folder.change(command), visits=visit_ids, frames=frame_ids)
        except StaleReviewError as error:
            raise ConflictError(error, _now(folder, visit_ids, frame_ids)) from None
        return _now(folder, visit_ids, frame_ids, step)


def _now(folder: Folder, visit_ids: list[str], frame_ids: list[str], step: Undo | None = None) -> Outcome:
    with folder.reading() as results:
        frames = [(frame := frame_of(results, id), visits.around(results, frame)) for id in frame_ids]
        found = [*(visit_of(results, id) for id in visit_ids), *(visit for _, visit in frames if visit)]
        shown = [folder.shown(results, visit) for visit in {visit.id: visit for visit in found}.values()]
        return Outcome(visits=shown, frames=[schemas.Frame.of(*one) for one in frames], undo=step)
