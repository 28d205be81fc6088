"""Writes the report: counts for every camera, and then as many pictures as the page has room for."""

import base64
import hashlib
import math
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import takewhile
from pathlib import Path

import jinja2
from markupsafe import Markup

from t3a.errors import InputError
from t3a.outputs.effort import Effort
from t3a.outputs.target import writing
from t3a.progress import Progress, silent
from t3a.report.packing import as_json, pack_galleries, pack_tally
from t3a.report.privacy import warn_if_blind
from t3a.report.selection import select
from t3a.report.tally import Tally, tally_camera
from t3a.store import Results, summaries

PAGE_BYTES = 23_000_000
SMALLEST_PICTURE = 1000  # bytes on the page, which bounds how many are worth ranking
LATEST_CORRECTIONS = 20_000  # listed in the page, so that a browser can retire the marks that have been applied

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("basics.js", "marks.js", "charts.js", "review.js", "galleries.js", "views.js")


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
    if path.suffix.lower() not in (".html", ".htm"):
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
        roles = {label: model.role_of(label) for label in labels}
        private = set() if people else {label for label, role in roles.items() if role == "person"}
        blind = not people and warn_if_blind(results)

        context = _context(results, tallies, labels, roles, effort) | {"people": people, "blind": blind}
        context["all_cameras"] = len(results.cameras())
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(ASSETS), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
        )
        environment.filters["thousands"] = "{:,}".format
        template = environment.get_template("report.html")
        budget = PAGE_BYTES - len(template.render(context, galleries=[""] * len(tallies)).encode())
        galleries = _galleries(results, tallies, labels, private, budget, progress)

    with writing(path) as file:
        file.writelines(template.generate(context, galleries=galleries))
    return path


def review_page(title: str) -> str:
    """Return the page that `t3a serve` shows."""
    return Markup('<!doctype html><title>{}</title><a href="openapi.json">The API</a>').format(title)


def chart_data(results: Results, *, deployments: Path | None, gap: float | None) -> dict[str, object]:
    """Return what that page draws its charts from."""
    effort = Effort(results, deployments)
    tallies = [tally_camera(results, record, effort, gap) for record in results.cameras()]
    labels = _labels(results, tallies)
    return {"labels": list(labels), "cameras": [pack_tally(tally, labels) for tally in tallies]}


def _labels(results: Results, tallies: list[Tally]) -> dict[str, int]:
    known = results.model.labels if summaries.has_frames(results, detected=True) else results.model.classes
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


def _context(
    results: Results, tallies: list[Tally], labels: Mapping[str, int], roles: Mapping[str, str], effort: Effort
) -> dict[str, object]:
    folder = results.folder.resolve()
    corrections = summaries.latest_corrections(results, LATEST_CORRECTIONS)
    data = {
        "store": summaries.folder_id(results),  # browsers let all local files share one storage
        "folder": folder.name,
        "revision": corrections[0][2] if corrections else 0,
        "corrections": corrections,
        "labels": list(labels),
        "classes": len(list(takewhile(results.model.labels.__contains__, labels))),
        "empty": [labels[label] for label, role in roles.items() if role == "empty"],
        "cameras": [pack_tally(tally, labels) for tally in tallies],
        "idleDays": round(sum(map(effort.days, effort.deployments.keys() - {one.camera.name for one in tallies})), 3),
        "guessedDays": effort.guessed,
    }
    style = (ASSETS / "report.css").read_text(encoding="utf-8")
    script = "\n".join((ASSETS / name).read_text(encoding="utf-8") for name in SCRIPTS)
    return {
        "title": folder.name,
        "model": results.model,
        "written": datetime.now().strftime("%Y-%m-%d %H:%M"),
        "rows": [(tally, _seen(tally, roles)) for tally in tallies],
        "data": as_json(data),
        "style": Markup(style),
        "script": Markup(script),
        "policy": f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}",
    }


def _seen(tally: Tally, roles: Mapping[str, str]) -> list[tuple[str, int]]:
    """Return the sightings of each class but the empty one, the commonest first."""
    return [(label, one.sightings) for label, one in tally.classes.items() if one.sightings and roles[label] != "empty"]


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
