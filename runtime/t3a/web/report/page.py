"""Writes the report: counts for every camera, and a few pictures of each label."""

import logging
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import mentions_person
from t3a.base.progress import Progress, silent
from t3a.outputs.accuracy import accuracy_of, reviews_needed
from t3a.outputs.effort import Effort
from t3a.outputs.file_writer import is_pipe_or_device, writing
from t3a.outputs.species import species_figures
from t3a.store import Results, summaries
from t3a.web.report.document import as_json, template_of
from t3a.web.report.galleries import galleries_of
from t3a.web.report.tally import Tally

log = logging.getLogger(__name__)

MAX_PICTURES = 4000  # about 23 MB, shared evenly among the cameras


def write_report(
    folder: str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    *,
    cameras: Sequence[str] = (),
    people: bool = False,
    deployments: str | os.PathLike[str] | None = None,
    gap: float | None = None,
    progress: Progress = silent,
) -> Path:
    """Write the report of a results folder, by default to report.html in it, and return its path.

    `cameras` limits it to those. Without `people`, it holds no picture of a private visit. `deployments` gives the
    camera days, in place of the table that the folder keeps, and `gap` the seconds that end a visit.
    """
    path = Path(folder, "report.html") if path is None else Path(path)
    if path.suffix.lower() not in (".html", ".htm") and not is_pipe_or_device(path):
        raise InputError(f"cannot write the report to {path}; expected a file name that ends in .html")
    with Results.open(folder) as results:
        cameras = list(dict.fromkeys(results.camera(name).name for name in cameras))
        records = [results.camera(name) for name in cameras] or results.cameras()
        effort = Effort(results, Path(deployments) if deployments else None, cameras)
        tallies = []
        for record in records:
            tallies.append(Tally(results, record, effort, gap))
            progress("Counting visits, camera by camera", len(tallies), len(records))
        context = {
            "title": results.folder.resolve().name,
            "model": results.model,
            "written": datetime.now().strftime("%Y-%m-%d %H:%M"),
            "tallies": tallies,
            "people": people,
            "blind": not people and warn_if_blind(results),
            "all_cameras": len(results.cameras()),
        }
        # The sample is of a camera's own visits, and stands for one camera or all. `accuracy` takes more passes.
        sampled = _species(results, next(iter(cameras), None)) if len(cameras) < 2 and gap is None else {}
        template = template_of("report", _charts(results, tallies, effort, accuracy=True) | sampled)
        galleries = []
        for tally in tallies:
            galleries.append(as_json(galleries_of(results, tally, max(MAX_PICTURES // len(tallies), 1), people=people)))
            progress("Choosing pictures, camera by camera", len(galleries), len(tallies))

    with writing(path) as file:
        file.writelines(template.generate(context, galleries=galleries))
    return path


def chart_data(results: Results, camera: str | None, deployments: Path | None, *, accuracy: bool) -> dict[str, object]:
    """Return what the served page draws its charts from, for one camera or all. `accuracy` takes more passes."""
    records = [results.camera(camera)] if camera else results.cameras()
    names = [records[0].name] if camera else []
    effort = Effort(results, deployments, names)
    tallies = [Tally(results, record, effort, None) for record in records]
    sampled = _species(results, next(iter(names), None)) if accuracy else {}
    return _charts(results, tallies, effort, accuracy=accuracy) | sampled


def warn_if_blind(results: Results) -> bool:
    """Return whether people may have gone unseen, for want of a class or a detector."""
    model = results.model
    sees = any(model.role_of(label) == "person" or mentions_person(label) for label in model.classes)
    if blind := not sees and summaries.has_frames(results, detected=False):
        log.warning("the model has no class for people, so only those that a reviewer marked can be withheld")
    return blind


def _charts(results: Results, tallies: list[Tally], effort: Effort, *, accuracy: bool) -> dict[str, object]:
    cameras = [one.as_json() | (_accuracy(results, one.camera.name) if accuracy else {}) for one in tallies]
    idle = effort.deployments.keys() - {one.camera.name for one in tallies}
    return {"cameras": cameras, "idleDays": round(sum(map(effort.days, idle)), 3)}


def _accuracy(results: Results, camera: str) -> dict[str, object]:
    found = accuracy_of(results, camera)
    return {"accuracy": found.as_json()} if found else {"needed": reviews_needed(results, camera)}


def _species(results: Results, camera: str | None) -> dict[str, object]:
    species = [one._asdict() for one in species_figures(results, camera)]
    return {"species": species, "needed": reviews_needed(results, camera)}
