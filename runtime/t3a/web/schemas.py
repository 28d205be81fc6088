"""The JSON that goes out. /openapi.json is made from it."""

from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from t3a.domain import tally
from t3a.domain.records import CameraRecord, FrameRecord
from t3a.domain.records import Review as LoggedReview
from t3a.domain.reviews import version_of
from t3a.engine import stream
from t3a.store.faults import Fault as StoredFault

Item = TypeVar("Item")
Box = tuple[float, float, float, float]

BOX = "x, y, width and height, as shares of the upright picture from its top left"
DETAILS = "Any of sex, lifeStage, behavior and observationComments, as in Camtrap DP."
VERSION = "Send it back as If-Match, and a change is refused if someone else has made one since."


class Error(BaseModel):
    error: str


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="Pass it as `cursor`. A page may be short or empty although more follow.")


class Detection(BaseModel):
    label: str
    confidence: float
    box: Box = Field(description=BOX)


class Prediction(BaseModel):
    id: str
    camera: str
    time: str
    label: str
    confidence: float
    uncertain: bool
    source_label: str = Field(description="What the model says without adaptation.")
    source_confidence: float
    probabilities: dict[str, float]
    box: Box | None = Field(description=f"Where the model looked: {BOX}.")
    count: int | None
    animals: list[tuple[str, float, Box]]

    @classmethod
    def of(cls, seen: stream.Prediction) -> "Prediction":
        return cls.model_validate(vars(seen) | {"time": seen.time.isoformat()})


class Fault(BaseModel):
    kind: str = Field(description="moved, blocked, fogged or dark")
    since: str
    until: str | None = Field(description="Null while it lasts.")
    frame: str | None = Field(description="The first that showed it, if the store still has that.")


class Camera(BaseModel):
    name: str
    frames: int
    changed: int = Field(description="Frames whose answer adaptation changed.")
    adjuster: str
    frozen: bool
    drift: float
    faults: list[Fault] = Field(description="Of its view, the oldest first.")

    @classmethod
    def of(cls, one: CameraRecord, found: list[StoredFault]) -> "Camera":
        return cls(
            name=one.name, frames=one.seen, changed=one.changed, adjuster=one.adjuster, frozen=one.frozen,
            drift=one.drift, faults=[Fault(**fault.as_json()) for fault in found],
        )  # fmt: skip


class Review(BaseModel):
    revision: int = Field(description="Its position in the folder's log of reviews.")
    time: str
    by: str | None
    frame: str = Field(description="For a whole visit, its best one.")
    whole: bool = Field(description="Whether it is of the visit, and not of one frame.")
    animals: dict[str, int | None] = Field(description="The main label first. None where it takes a review back.")
    details: dict[str, str] = Field(description=DETAILS)
    undoes: int | None

    @classmethod
    def of(cls, review: LoggedReview) -> "Review":
        return cls.model_validate(review._asdict())


class Frame(BaseModel):
    id: str
    camera: str
    time: str | None
    time_source: str | None
    file: str | None
    frame_number: int | None
    status: str
    error: str | None
    label: str | None = Field(description="The reviewer's if there is one, or else the model's.")
    confidence: float | None
    uncertain: bool
    reviewed: bool
    review: Review | None = Field(description="The one in force, of this frame or of its visit.")
    model_label: str | None
    model_confidence: float | None
    source_label: str | None
    source_confidence: float | None
    top: list[tuple[str, float]]
    box: Box | None = Field(description=f"Where the model looked: {BOX}.")
    count: int | None
    animals: dict[str, int | None] = Field(description="A reviewer's species and counts, where the label is not all.")
    detections: list[Detection] | None
    visit: str | None
    visit_label: str | None
    version: str = Field(description=VERSION)

    model_config = {"protected_namespaces": ()}

    @classmethod
    def of(cls, frame: FrameRecord, visit: tally.Visit | None) -> "Frame":
        own = {name: getattr(frame, name) for name in cls.model_fields if hasattr(FrameRecord, name)}
        boxes = [Detection(label=one.label, confidence=one.top[0][1], box=one.box) for one in frame.subjects or ()]
        return cls.model_validate(
            own
            | {
                "time": frame.time and frame.time.isoformat(),
                "file": frame.file and frame.file.path,
                "frame_number": frame.number,
                "error": frame.file and frame.file.error,
                "reviewed": frame.correction is not None,
                "review": frame.review and Review.of(frame.review),
                "animals": frame.named,
                "detections": None if frame.subjects is None else boxes,
                "visit": visit and visit.id,
                "visit_label": visit and visit.label_of(frame),
                "version": version_of(frame),
            }
        )


class Sighting(BaseModel):
    label: str
    count: int | None
    frames: int
    best_id: str
    confidence: float
    uncertain: bool
    reviewed: bool
    by: str | None
    details: dict[str, str] = Field(description=DETAILS)


class Visit(BaseModel):
    id: str
    camera: str
    start: str
    end: str
    dated: bool = Field(description="False where the files hold no capture time.")
    label: str
    count: int | None
    frames: int
    best_id: str
    confidence: float
    reviewed: bool
    sightings: list[Sighting] = Field(description="One for each species. The first gives the visit its label.")
    drawn: bool = Field(description="Whether it has its place in this list by chance: see `order`.")
    hidden: bool = Field(description="Whether --no-people withholds its pictures. It then takes no review.")
    version: str = Field(description=VERSION)

    @classmethod
    def of(cls, visit: tally.Visit, hidden: bool, drawn: bool) -> "Visit":
        sightings = [Sighting.model_validate(vars(one) | {"best_id": one.best.id}) for one in visit.sightings]
        main = sightings[0]
        return cls(
            id=visit.id, camera=visit.camera, start=visit.start.isoformat(), end=visit.end.isoformat(),
            dated=visit.dated, label=main.label, count=main.count, frames=visit.frames, best_id=main.best_id,
            confidence=main.confidence, reviewed=visit.reviewed, sightings=sightings,
            drawn=drawn, hidden=hidden, version=version_of(visit),
        )  # fmt: skip
