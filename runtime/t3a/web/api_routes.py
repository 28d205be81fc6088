"""The routes under /v1, which other programs may rely on."""

import re
from dataclasses import replace
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import Field, StrictInt, TypeAdapter, ValidationError

from t3a.base.errors import InputError
from t3a.base.names import checked_name
from t3a.base.times import has_clock, parse_time
from t3a.data.detections import given_boxes
from t3a.domain.reviews import NewReview
from t3a.engine.cameras.commands import AddReviews
from t3a.media.box import Detection
from t3a.outputs.effort import Effort, Occasions
from t3a.store import Results, pages
from t3a.store.faults import faults_of
from t3a.store.visits import around
from t3a.web import marks
from t3a.web.context import Served
from t3a.web.folder import NotFoundError, frame_of, visit_of
from t3a.web.marks import Animals, Kind, Strict
from t3a.web.messages import faults, json_body
from t3a.web.schemas import DETAILS, Camera, Error, Frame, Page, Prediction, Review, Visit

MAX_LABEL_BODY = 64 << 10
PICTURE = {"image/*": {"schema": {"type": "string", "format": "binary"}}}

# The token is checked at the gate; this only describes it.
router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(HTTPBearer(auto_error=False, description="T3A_TOKEN, where the server has one."))],
    responses={"4XX": {"model": Error}, "5XX": {"model": Error}},
)


class Paging(Strict):
    limit: int = Field(default=50, ge=1, description="Above 1,000 it counts as 1,000.")
    cursor: str | None = None


class Filter(Paging):
    camera: str | None = None
    label: str | None = None
    since: str | None = Field(default=None, description="A date, or a date and time.")
    until: str | None = Field(default=None, description="A date alone takes in that whole day.")
    min_confidence: float = Field(default=0.0, ge=0, le=1)
    max_confidence: float = Field(default=1.0, ge=0, le=1)
    reviewed: bool | None = None

    @property
    def size(self) -> int:
        return min(self.limit, 1000)

    def wanted(self, results: Results) -> pages.Filter | None:
        """Return None if it names a camera that has sent nothing yet."""
        until = _moment("until", self.until)
        if until and not (until.tzinfo or has_clock(self.until or "")):
            until = until.replace(hour=23, minute=59, second=59, microsecond=999_999)
        label = (results.model.find(self.label) or self.label) if self.label else None
        wanted = pages.Filter(
            None, label, _moment("since", self.since), until, self.min_confidence, self.max_confidence, self.reviewed
        )
        if not self.camera:
            return wanted
        camera = results.find_camera(self.camera)
        return replace(wanted, camera=camera.name) if camera else None


class VisitsFilter(Filter):
    start: str | None = Field(default=None, alias="from", description="Begin at this visit, in place of a cursor.")
    order: Literal["time", "worth", "random", "confirm"] = Field(
        default="time",
        description="All but `time` list unreviewed visits: those most worth a review, with the random sample mixed "
        "in; that sample alone; or those that would confirm a species at a station in an occasion.",
    )
    occasion: int = Field(default=1, ge=1, le=3660, description="Its days, for the order `confirm`.")


class Label(Strict):
    label: str
    count: StrictInt | None = None
    also: Animals = Field(default={}, description="Further species, each with its count or null.")
    by: str | None = Field(default=None, description="The reviewer's name.")
    details: dict[str, str] = Field(default={}, description=f"{DETAILS} An empty text takes one back.")
    shown: str | None = Field(default=None, description="In a visit: the id of a frame on which you saw the animal.")
    complete: bool = Field(default=False, description="Take back the counts and details that this does not repeat.")
    new_species: bool = Field(default=False, description="Accept labels that the folder lacks.")
    kind: Kind | None = Field(default=None, description="Of a new label, which is withheld until it has one.")

    def of(self, target: str, versions: list[str]) -> AddReviews:
        said = self.model_dump(include={"by", "details", "shown", "complete"})
        review = NewReview(target, {self.label: self.count, **self.also}, versions=versions, **said)
        return AddReviews([review], self.new_species or bool(self.kind), kind=self.kind)


async def _version(if_match: Annotated[str, Header(description="The version that you saw.")] = "*") -> list[str]:
    tags = [tag.strip().removeprefix("W/").strip('"') for tag in if_match.split(",")]
    return [] if "*" in tags else tags


Given = Annotated[Label, json_body(Label, MAX_LABEL_BODY)]
Version = Annotated[list[str], Depends(_version)]
LABEL: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"application/json": {"schema": Label.model_json_schema()}}}
}


@router.post(
    "/cameras/{camera:path}/frames",
    response_model=Prediction,
    openapi_extra={"requestBody": {"required": True, "content": PICTURE}},
)
async def classify(
    request: Request,
    camera: str,
    time: Annotated[str | None, Query(description="Of the capture: ISO 8601, or seconds since 1970.")] = None,
    boxes: Annotated[str | None, Query(description="A detector's, as a JSON list of [x, y, width, height].")] = None,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
) -> Response:
    """Classify a picture, adapt its camera to it, and store it."""
    if (intake := request.app.state.site.intake) is None:
        raise HTTPException(405, "this server has no model; start `t3a serve` with --model", {"Allow": ""})
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "the body is a form; expected the picture itself, as `curl --data-binary @FILE` sends")
    if stray := request.query_params.keys() - {"time", "boxes"}:
        raise InputError(f"there is no parameter {min(stray)[:80]!r}; expected only time and boxes")
    camera, found = checked_name("camera", camera), None if boxes is None else _boxes(boxes)
    answer = await intake.take(request, camera, _moment("time", time), found, idempotency_key or None)
    return Response(answer, media_type="application/json")


@router.get("/cameras")
def cameras(site: Served, asked: Annotated[Paging, Query()]) -> Page[Camera]:
    """List the cameras, by name."""
    size = min(asked.limit, 1000)
    with site.folder.reading() as results:
        later = [one for one in results.cameras() if one.name.encode().hex() >= (asked.cursor or "")]
        items = [Camera.of(one, faults_of(results, one.name)) for one in later[:size]]
    following = later[size].name.encode().hex() if later[size:] else None
    return Page[Camera](items=items, next=following)


@router.get("/visits")
def visits(site: Served, asked: Annotated[VisitsFilter, Query()]) -> Page[Visit]:
    """List visits, by camera and time or in another `order`."""
    if asked.order != "time" and (asked.start or asked.reviewed):
        raise InputError(f"order={asked.order} lists unreviewed visits, so it takes neither from nor reviewed=true")
    with site.folder.reading() as results:
        if not (wanted := asked.wanted(results)):
            return Page[Visit](items=[], next=None)
        if asked.order == "time":
            start = asked.start and visit_of(results, asked.start)
            cursor = asked.cursor or (pages.cursor_at(start.camera, start.first) if start else None)
            found, cursor = pages.visit_page(results, wanted, cursor, asked.size)
            return Page[Visit](items=[site.folder.shown(results, one) for one in found], next=cursor)
        cameras, occasions = [wanted.camera] if wanted.camera else [], None
        if asked.order == "confirm":
            occasions = Occasions(Effort(results, site.deployments, cameras), asked.occasion)
        placed, cursor = site.orders.page(results, asked.order, occasions, wanted, asked.cursor, asked.size)
        return Page[Visit](items=[site.folder.shown(results, *one) for one in placed], next=cursor)


@router.get("/frames")
def frames(site: Served, asked: Annotated[Filter, Query()]) -> Page[Frame]:
    """List frames by camera, each camera's in the order in which they were classified."""
    with site.folder.reading() as results:
        wanted = asked.wanted(results)
        found, cursor = pages.frame_page(results, wanted, asked.cursor, asked.size) if wanted else ([], None)
        return Page[Frame](items=[Frame.of(*one) for one in found], next=cursor)


@router.get("/visits/{id}")
def visit(site: Served, id: str, response: Response) -> Visit:
    with site.folder.reading() as results:
        return _tagged(response, site.folder.shown(results, visit_of(results, id)))


@router.get("/visits/{id}/reviews")
def history(site: Served, id: str) -> list[Review]:
    """All that has been said of a visit and its frames, the oldest first."""
    with site.folder.reading() as results:
        return [Review.of(one) for one in pages.history(results, visit_of(results, id))]


@router.get("/frames/{id}")
def frame(site: Served, id: str, response: Response) -> Frame:
    with site.folder.reading() as results:
        found = frame_of(results, id)
        return _tagged(response, Frame.of(found, around(results, found)))


@router.get("/frames/{id}/picture", response_class=Response, responses={200: {"content": PICTURE}})
def picture(
    site: Served, id: str, width: Annotated[int | None, Query(ge=16, description="At most so many pixels.")] = None
) -> Response:
    """The `original`, or else a live visit's `kept` picture, or else the `thumbnail`, as T3A-Picture says."""
    return site.pictures.best(id, width)


@router.put("/frames/{id}/label", openapi_extra=LABEL)
def label_frame(site: Served, id: str, given: Given, version: Version, response: Response) -> Frame:
    """Correct or confirm a frame, which teaches its camera."""
    return _tagged(response, _review(site, "frame", given.of(id, version)))


@router.delete("/frames/{id}/label")
def withdraw_frame(site: Served, id: str, version: Version, response: Response, by: str | None = None) -> Frame:
    return _tagged(response, _review(site, "frame", AddReviews([NewReview(id, {}, by, versions=version)])))


@router.put("/visits/{id}/label", openapi_extra=LABEL)
def label_visit(site: Served, id: str, given: Given, version: Version, response: Response) -> Visit:
    """Correct or confirm a visit. Its frames that the model called empty become `unknown`."""
    return _tagged(response, _review(site, "visit", given.of(id, version)))


@router.delete("/visits/{id}/label")
def withdraw_visit(site: Served, id: str, version: Version, response: Response, by: str | None = None) -> Visit:
    return _tagged(response, _review(site, "visit", AddReviews([NewReview(id, {}, by, versions=version)])))


def _review(site: Served, kind: str, command: AddReviews) -> Any:
    if not (id := command.reviews[0].target).startswith(kind[0]):
        raise NotFoundError(f"there is no {kind} with the id {id[:80]!r}")
    outcome = marks.review(site.folder, command)
    return outcome.visits[0] if kind == "visit" else outcome.frames[0]


def _tagged(response: Response, shape: Any) -> Any:
    response.headers["ETag"] = f'"{shape.version}"'
    return shape


def _boxes(text: str) -> tuple[Detection, ...]:
    try:
        return given_boxes(TypeAdapter(list[Any]).validate_json(text))
    except ValidationError as error:
        raise InputError(faults({**one, "loc": ["boxes"]} for one in error.errors())) from None


def _moment(name: str, text: str | None) -> datetime | None:
    if not text:
        return None
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$", r"\1+\2", text[:100])  # an unescaped + arrives as a space
    try:
        return parse_time(text)
    except InputError as error:
        if re.fullmatch(r"\d{1,11}(\.\d+)?", text, re.ASCII):
            return datetime.fromtimestamp(float(text), timezone.utc)
        raise InputError(f"{name}: {error} Or give seconds since 1970.") from None
