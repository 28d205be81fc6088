"""Writes the report: counts for every camera, and then as many pictures as the page has room for."""

import math
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from markupsafe import Markup

from t3a.base.errors import InputError
from t3a.base.progress import Progress, silent
from t3a.outputs.effort import Effort
from t3a.outputs.file_writer import is_pipe_or_device, writing
from t3a.store import Results, summaries
from t3a.store.records import ModelRecord
from t3a.web.report.document import REPORT, template_of
from t3a.web.report.packing import pack_galleries, pack_tally
from t3a.web.report.privacy import warn_if_blind
from t3a.web.report.selection import select
from t3a.web.report.tally import Tally, tally_camera

PAGE_BYTES = 23_000_000
SMALLEST_PICTURE = 1000  # bytes on the page, which bounds how many are worth ranking
LATEST_CORRECTIONS = 20_000  # listed in the page, so that a browser can retire the marks that have been applied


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

    `cameras` limits it to those, which leaves each more room for pictures. Without `people`, it holds no picture of a
    visit in which the model, the plain head or a reviewer called any frame a person. `deployments` is the CSV that
    gives the camera days, and `gap` the seconds that end a visit.
    """
    path = Path(folder, "report.html") if path is None else Path(path)
    if path.suffix.lower() not in (".html", ".htm") and not is_pipe_or_device(path):
        raise InputError(f"cannot write the report to {path}; expected a file name that ends in .html")
    with Results.open(folder) as results:
        records = [results.camera(name) for name in dict.fromkeys(cameras)] or results.cameras()
        effort = Effort(results, Path(deployments) if deployments else None, list(dict.fromkeys(cameras)))
        tallies = []
        for record in records:
            tallies.append(tally_camera(results, record, effort, gap))
            progress("Counting visits, camera by camera", len(tallies), len(records))

        model = results.model
        labels = _labels(results, tallies)
        private = set() if people else {*model.people, *filter(model.may_be_person, summaries.new_species(results))}
        context = {
            "title": results.folder.resolve().name,
            "model": model,
            "written": datetime.now().strftime("%Y-%m-%d %H:%M"),
            "rows": [(tally, _seen(tally, model)) for tally in tallies],
            "people": people,
            "blind": not people and warn_if_blind(results),
            "all_cameras": len(results.cameras()),
        }
        template = template_of(REPORT, _charts(results, tallies, labels, effort) | _for_marks(results, labels))
        budget = PAGE_BYTES - len(template.render(context, galleries=[""] * len(tallies)).encode())
        galleries = _galleries(results, tallies, labels, private, budget, progress)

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
    known = model.labels if summaries.has_frames(results, detected=True) else (*model.classes, *model.former)
    new_species = sorted({label for tally in tallies for label in tally.classes} - set(known))
    return {label: place for place, label in enumerate([*known, *new_species])}


def _galleries(
    results: Results,
    tallies: list[Tally],
    labels: Mapping[str, int],
    private: set[str],
    budget: int,
    progress: Progress,
) -> list[Markup]:
    """Share the bytes out by the root of each camera's size. Small ones go first, and pass on what they leave."""
    weights = [math.isqrt(tally.frames + tally.errors) + 1 for tally in tallies]
    waiting = sum(weights)
    packed = [Markup()] * len(tallies)
    for done, index in enumerate(sorted(range(len(tallies)), key=weights.__getitem__), 1):
        share = max(budget, 0) * weights[index] // waiting
        selection = select(results, tallies[index], share // SMALLEST_PICTURE + 1, private)
        packed[index] = pack_galleries(results, tallies[index].camera.name, selection, labels, share)
        budget -= len(packed[index])
        waiting -= weights[index]
        progress("Choosing pictures, camera by camera", done, len(tallies))
    return packed


def _charts(results: Results, tallies: list[Tally], labels: Mapping[str, int], effort: Effort) -> dict[str, object]:
    return {
        "labels": list(labels),
        "empty": [place for label, place in labels.items() if results.model.role_of(label) == "empty"],
        "cameras": [pack_tally(tally, labels) for tally in tallies],
        "idleDays": round(sum(map(effort.days, effort.deployments.keys() - {one.camera.name for one in tallies})), 3),
        "guessedDays": effort.guessed,
    }


def _for_marks(results: Results, labels: Mapping[str, int]) -> dict[str, object]:
    corrections = summaries.latest_corrections(results, LATEST_CORRECTIONS)
    return {
        "store": summaries.folder_id(results),  # browsers let all local files share one storage
        "folder": results.folder.resolve().name,
        "revision": corrections[0][2] if corrections else 0,
        "corrections": corrections,
        "classes": len(list(takewhile(results.model.labels.__contains__, labels))),
    }


def _seen(tally: Tally, model: ModelRecord) -> list[tuple[str, int]]:
    """Return the sightings of each class but the empty one, the commonest first."""
    seen = ((label, one.sightings) for label, one in tally.classes.items())
    return [(label, sightings) for label, sightings in seen if sightings and model.role_of(label) != "empty"]
