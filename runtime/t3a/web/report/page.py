"""Writes the report: counts for every camera, and a few pictures of each class."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.progress import Progress, silent
from t3a.domain.records import ModelRecord
from t3a.outputs.effort import Effort
from t3a.outputs.file_writer import is_pipe_or_device, writing
from t3a.store import Results, summaries
from t3a.web.report.document import REPORT, template_of
from t3a.web.report.packing import pack_galleries, pack_tally
from t3a.web.report.privacy import warn_if_blind
from t3a.web.report.selection import select
from t3a.web.report.tally import Tally, tally_camera

MAX_PICTURES = 4000  # about 23 MB, shared evenly among the cameras


def write_report(
    folder: str | os.PathLike[str],
    path: str | os.PathLike[str] | None = None,
    *,
    cameras: Sequence[str] = (),
    people: bool = True,
    deployments: str | os.PathLike[str] | None = None,
    gap: float | None = None,
    progress: Progress = silent,
) -> Path:
    """Write the report of a results folder, by default to report.html in it, and return its path.

    `cameras` limits it to those. Without `people`, it holds no picture of a
    visit in which the model, the plain head or a reviewer called any frame a person. `deployments` is the CSV that
    gives the camera days, and `gap` the seconds that end a visit.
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
            tallies.append(tally_camera(results, record, effort, gap))
            progress("Counting visits, camera by camera", len(tallies), len(records))

        model = results.model
        labels = _labels(results, tallies)
        context = {
            "title": results.folder.resolve().name,
            "model": model,
            "written": datetime.now().strftime("%Y-%m-%d %H:%M"),
            "rows": [(tally, _seen(tally, model)) for tally in tallies],
            "people": people,
            "blind": not people and warn_if_blind(results),
            "all_cameras": len(results.cameras()),
        }
        template = template_of(REPORT, _charts(results, tallies, labels, effort))
        galleries = []
        for tally in tallies:
            selection, room = select(results, tally, people=people), max(MAX_PICTURES // len(tallies), 1)
            galleries.append(pack_galleries(results, tally.camera.name, selection, labels, room))
            progress("Choosing pictures, camera by camera", len(galleries), len(tallies))

    with writing(path) as file:
        file.writelines(template.generate(context, galleries=galleries))
    return path


def chart_data(results: Results, *, deployments: Path | None, gap: float | None) -> dict[str, object]:
    """Return what the served page draws its charts from."""
    effort = Effort(results, deployments)
    tallies = [tally_camera(results, record, effort, gap) for record in results.cameras()]
    return _charts(results, tallies, _labels(results, tallies), effort)


def _labels(results: Results, tallies: list[Tally]) -> dict[str, int]:
    model = results.model
    known = model.labels if summaries.has_frames(results, detected=True) else model.classes
    new_species = sorted({label for tally in tallies for label in tally.classes} - set(known))
    return {label: place for place, label in enumerate([*known, *new_species])}


def _charts(results: Results, tallies: list[Tally], labels: Mapping[str, int], effort: Effort) -> dict[str, object]:
    return {
        "labels": list(labels),
        "empty": [place for label, place in labels.items() if results.model.role_of(label) == "empty"],
        "cameras": [pack_tally(tally, labels) for tally in tallies],
        "idleDays": round(sum(map(effort.days, effort.deployments.keys() - {one.camera.name for one in tallies})), 3),
        "guessedDays": effort.guessed,
    }


def _seen(tally: Tally, model: ModelRecord) -> list[tuple[str, int]]:
    """Return the sightings of each class but the empty one, the commonest first."""
    seen = ((label, one.sightings) for label, one in tally.classes.items())
    return [(label, sightings) for label, sightings in seen if sightings and model.role_of(label) != "empty"]
