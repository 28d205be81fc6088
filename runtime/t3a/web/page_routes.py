"""The review page, and the routes that only it uses. They change with it."""

from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from t3a.store import pages, summaries
from t3a.store.deployments import kept_deployments
from t3a.store.faults import faults_of
from t3a.store.visits import frames_of
from t3a.web import marks, report, tables
from t3a.web.context import Served
from t3a.web.folder import visit_of
from t3a.web.marks import Marks, Outcome, Undo
from t3a.web.messages import json_body
from t3a.web.schemas import Frame, Review

MAX_FRAMES = 1000  # of one visit

router = APIRouter()


@router.get("/")
def page(site: Served) -> Response:
    return HTMLResponse(report.review_page(site.folder.path.name))


@router.get("/page/about")
def about(site: Served, camera: str = "", label: str = "") -> dict[str, Any]:
    """The progress and the faults are those of a camera and a label, or of all."""
    with site.folder.reading() as results:
        model, name = results.model, results.camera(camera).name if camera else None
        visits, reviewed = summaries.count_visits(results, name, model.find(label) or label)
        deployments = site.deployments or kept_deployments(site.folder.path)
        return {
            "store": summaries.folder_id(results),
            "labels": [{"name": one, "kind": model.kind_of(one)} for one in model.labels],
            "cameras": [one.name for one in results.cameras()],
            "people": site.folder.people,
            "deployments": deployments and deployments.name,
            "visits": visits,
            "reviewed": reviewed,
            "faults": [{"camera": one.camera, **one.as_json()} for one in faults_of(results, name, lasting=True)],
        }


@router.get("/page/visits/{id}")
def visit(site: Served, id: str) -> dict[str, Any]:
    with site.folder.reading() as results:
        found = visit_of(results, id)
        shown, frames = site.folder.shown(results, found), list(islice(frames_of(results, found), MAX_FRAMES))
        listed = {frame.id for frame in frames}
        frames += {one.best.id: one.best for one in found.sightings if one.best.id not in listed}.values()
        sources = site.pictures.sources(results, frames, shown.hidden)
        reviews = [Review.of(one) for one in pages.history(results, found)]
    rows = [Frame.of(frame, found).model_dump() | source for frame, source in zip(frames, sources, strict=True)]
    return {"visit": shown, "frames": rows, "reviews": reviews}


@router.get("/page/frames/{id}/thumbnail")
def thumbnail(site: Served, id: str) -> Response:
    return site.pictures.thumbnail(id)


@router.get("/page/frames/{id}/clip")
def clip(site: Served, id: str) -> Response:
    return site.pictures.clip(id)


@router.get("/page/charts")
def charts(site: Served, camera: str = "", accuracy: bool = False) -> dict[str, Any]:
    with site.folder.reading() as results:
        return report.chart_data(results, camera, site.deployments, accuracy=accuracy)


@router.post("/page/deployments")
def deployments(site: Served, asked: Annotated[tables.Upload, json_body(tables.Upload)]) -> Response:
    response, site.deployments = tables.keep(site.folder, asked), None
    return response


@router.post("/page/tables/{format}")
def table(site: Served, format: str, options: Annotated[tables.Options, json_body(tables.Options)]) -> Response:
    return tables.download(site.folder, format, options, site.deployments)


@router.post("/page/marks")
def mark(site: Served, asked: Annotated[Marks, json_body(Marks)]) -> Outcome:
    return marks.mark(site.folder, asked)


@router.post("/page/undo")
def undo(site: Served, step: Annotated[Undo, json_body(Undo)]) -> Outcome:
    return marks.undo(site.folder, step)
