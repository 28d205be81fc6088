"""`t3a start`: from cards and a list of species to a model and its results. It is train, export and run in turn."""

import csv
import shlex
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a.base.errors import InputError, ModelError
from t3a_cli import teaching as taught
from t3a_cli.commands import run, upgrade
from t3a_cli.device_options import CameraPattern, Device, DeviceOption
from t3a_cli.progress import show_progress
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a_training.teachers.record import Course

BACKBONES = "fast teaches a small model for a small device. accurate, or any timm model, also runs without the teacher."
STALE = "reclassify"  # a file in the run folder, while the results are those of an earlier list


def command(
    cards: Annotated[Path, typer.Argument(metavar="CARDS", help="Stills and clips, a subfolder to each camera.")],
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Gets the folders run, model and results.")],
    species: taught.Species = None,
    detections: taught.Detections = None,
    backbone: Annotated[str | None, typer.Option(metavar="NAME", help=BACKBONES)] = None,
    sample: taught.SampleSize = None,
    teacher: taught.Teacher = None,
    as_typed: taught.AsTyped = False,
    camera: CameraPattern = None,
    crop: Annotated[
        str | None, typer.Option(metavar="MARGINS", help="Cut off an info bar: 'bottom=8%', or 'top=32,bottom=64'.")
    ] = None,
    device: DeviceOption = Device.auto,
) -> None:
    """Find your species on your cards, without any labels. The same command resumes, or adds new cards."""
    from t3a.engine.pipeline import model_in_use
    from t3a.media import Crop
    from t3a.model.writing import check_replaceable
    from t3a_training.teachers.record import Teaching

    course = taught.course_of(species, detections, backbone, sample, teacher, as_typed)
    lessons, model, results = out / "run", out / "model", out / "results"
    taught.check_apart(cards, out)
    Crop.parse(crop)
    if not _is_taught(model, course):
        check_replaceable(model)
        _teach(cards, out, course, detections, camera, device)
    if (lessons / STALE).exists():
        upgrade.command(results, model, again=True, device=device)
        (lessons / STALE).unlink()
    in_use = model_in_use(results, model)
    run.command(in_use.folder, cards, results, camera=camera, crop=crop, detections=detections, device=device)
    print(f"\n{_found(results / 'predictions.csv')}\n")
    if (teaching := Teaching.read(lessons)) and (lines := taught.missing(teaching, in_use.classes)):
        print(*lines, sep="\n", end="\n\n")
    quoted = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    print(f"These labels are a model's. To review them: {quoted(['t3a', 'serve', str(results)])}")


def _is_taught(folder: Path, course: "Course") -> bool:
    """Whether the model is there, and was made for this list in any order. A damaged one is made again."""
    from t3a.model import Model
    from t3a_training.teachers.record import Course

    try:
        provenance = Model.open(folder).manifest.provenance
    except ModelError:
        return False
    if "course" not in provenance:
        raise InputError(f"{folder} holds a model that `t3a start` did not make. Use `t3a run`, or another --out.")
    before = Course(**provenance["course"])
    return (
        set(before.species) == set(course.species) and before.model_copy(update={"species": course.species}) == course
    )


def _teach(
    cards: Path, out: Path, course: "Course", detections: Path | None, camera: str | None, device: Device
) -> None:
    from t3a.sources.cards.scan import Source
    from t3a.store import database

    source, has_results = Source.find(cards, camera), database.exists(out / "results")

    from t3a_export.exporting import export_model
    from t3a_training.teachers.teaching import teach

    with show_progress() as progress:
        teaching = teach(source, out / "run", course, detections, device=device.value, anew=True, progress=progress)
        if has_results:
            (out / "run" / STALE).touch()
        large = not teaching.course.backbone and teaching.course.species  # its fp16 form would take 400 MB more
        export_model(out / "run", out / "model", precisions=["fp32", "int8"] if large else None, progress=progress)
    print(f"The model is in {out / 'model'}. It learned from {len(teaching.beliefs):,} model-labelled pictures.")


def _found(predictions: Path) -> str:
    with predictions.open(encoding="utf-8-sig", newline="") as file:
        counts = Counter((row["label"], row["uncertain"] == "true") for row in csv.DictReader(file) if row["label"])
    labels = sorted(
        {label for label, _ in counts}, key=lambda label: (-counts[label, False], -counts[label, True], label)
    )
    rows = ([label, f"{counts[label, False]:,}", f"{counts[label, True]:,}"] for label in labels)
    return table([["found", "sure frames", "uncertain"], *rows], right=(1, 2))
