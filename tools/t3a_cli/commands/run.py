"""`t3a run`: folders of stills and clips, into a results folder."""

import math
import shlex
import signal
import threading
from contextlib import nullcontext, suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a.base.errors import InputError
from t3a_cli.device_options import CameraPattern, Device, DeviceOption, Precision, PrecisionOption
from t3a_cli.loading import loading
from t3a_cli.progress import show_progress
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a.sources.cards.ingest import Summary
    from t3a.sources.cards.scan import Source


class Adjuster(str, Enum):
    guarded = "guarded"
    t3a = "t3a"
    none = "none"


def _rate(text: str | float) -> float:
    if str(text).strip().lower() == "all":
        return math.inf
    with suppress(ValueError):
        if 0 < float(text) <= 1000:
            return float(text)
    raise typer.BadParameter(f"{text} is not above 0 and at most 1000, nor the word all")


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder, from `t3a export`.")],
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="Stills and clips, a subfolder to each camera.")],
    out: Annotated[Path | None, typer.Option(metavar="RESULTS", help="The results folder to make or add to.")] = None,
    camera: CameraPattern = None,
    adjuster: Annotated[
        Adjuster | None, typer.Option(help="A camera keeps the one that it started with.", show_default="guarded")
    ] = None,
    min_confidence: Annotated[
        float | None,
        typer.Option(help="Mark frames below this, from 0 to 1, as uncertain.", show_default="the model's own"),
    ] = None,
    crop: Annotated[
        str | None, typer.Option(metavar="MARGINS", help="Cut off an info bar: 'bottom=8%', or 'top=32,bottom=64'.")
    ] = None,
    fps: Annotated[
        float,
        typer.Option(
            metavar="N|all", parser=_rate, help="Frames to take from each second of a clip; all for a time-lapse."
        ),
    ] = 1.0,
    detections: Annotated[
        Path | None, typer.Option(metavar="MEGADETECTOR.json", help="Classify the animals in a detector's boxes.")
    ] = None,
    detection_threshold: Annotated[
        float | None, typer.Option(help="Pass over boxes below this.", show_default="the file's typical one, or 0.2")
    ] = None,
    copies: Annotated[
        bool, typer.Option("--count-copies", help="Take a new camera although another has the same pictures.")
    ] = False,
    no_csv: Annotated[bool, typer.Option("--no-csv", help="Leave predictions.csv as it is, which saves time.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List cameras, counts and dates. Write nothing.")] = False,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers see MODEL and SOURCE.")
    ] = None,
    device: DeviceOption = Device.auto,
    precision: PrecisionOption = Precision.auto,
) -> None:
    """Classify stills and clips, adapting to each camera. The same command resumes, or adds what is new."""
    if out is None and not dry_run:
        raise typer.BadParameter("give the results folder to make or add to", param_hint="--out")
    if out and source.is_dir() and out.resolve().is_relative_to(source.resolve()):
        raise typer.BadParameter(f"{out} is inside SOURCE, which is never written to", param_hint="--out")
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise typer.BadParameter(f"{min_confidence} is not from 0 to 1", param_hint="--min-confidence")
    if detection_threshold is not None and not (detections and 0 <= detection_threshold <= 1):
        raise typer.BadParameter("it is from 0 to 1, and goes with --detections", param_hint="--detection-threshold")

    with loading():
        from t3a.base.scheduler import connect
        from t3a.data.detections import Detections, warn_of_new_species
        from t3a.engine.pipeline import Pipeline
        from t3a.media import Crop
        from t3a.model import Model
        from t3a.outputs.predictions import write_predictions
        from t3a.sources.cards.ingest import Ingest, Options
        from t3a.sources.cards.naming import naming
        from t3a.sources.cards.scan import Source, left_out

    try:
        margins = Crop.parse(crop)
        naming(camera, source)
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    found = Source.find(source, camera)
    boxes = found.detected(Detections.read(detections, detection_threshold)) if detections else {}
    others = f"\n{left_out(found.others)}" if found.others else ""
    if dry_run or out is None:
        print(_survey(found) + others)
        return

    options = Options(
        adjuster=adjuster.value if adjuster else None,
        min_confidence=min_confidence,
        crop=margins,
        detections=boxes,
        copies=copies,
        fps=fps,
    )
    with (
        connect(scheduler) if scheduler else nullcontext() as client,
        Pipeline(Model.open(model), out, device=device.value, precision=precision.value, threads=1) as pipeline,
        show_progress() as progress,
    ):
        warn_of_new_species(boxes.values(), pipeline.model.classes)
        summary = Ingest(pipeline, found, options, _stop_on_signals(), client).run(progress)
    predictions = None if no_csv else write_predictions(out)
    print(_summary(summary) + others)
    if fps == math.inf and summary.known and not summary.frames:
        print("--fps applies to new clips. To take every frame of known ones, use another results folder.")
    if detections:
        unnamed = found.count - len(boxes)
        kept = " Files that were already done keep their answers." if summary.known else ""
        print(f"The detections name {_count(len(boxes), 'file')}, and not {unnamed:,}.{kept}")
    where = f"Predictions are in {predictions}" if predictions else "predictions.csv was not written"
    print(f"{where}. To look through them: t3a report {out}")
    if summary.renamed:
        commands = (
            shlex.join(["t3a", "streams", str(out), "rename", old, new]) for new, old in summary.renamed.items()
        )
        raise InputError(
            f"left out {', '.join(summary.renamed)}, whose pictures are already known under another camera's name. "
            "If a folder was renamed, tell the results, and run this again:\n  " + "\n  ".join(commands) + "\n"
            "To count the pictures once more, as another camera's, add --count-copies."
        )


def _stop_on_signals() -> threading.Event:
    """The first signal stops the run, even within a clip. A second one ends the process, which is as safe."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _summary(summary: "Summary") -> str:
    files = summary.files
    text = (
        f"{_count(summary.cameras, 'camera')}: classified {_count(summary.frames, 'frame')} "
        f"from {_count(files['ok'] + files['partial'], 'new file')}; "
        f"{_count(files['error'] + files['unread'], 'error')}"
    )
    text += f"; {_count(files['partial'], 'partial clip')}" if files["partial"] else ""
    return text + (f"; {_count(summary.known, 'file')} already done." if summary.known else ".")


def _survey(source: "Source") -> str:
    from t3a.base.times import CAPTURE_TIMES

    rows = [["camera", "stills", "clips", "undated", "first", "last"]]
    with show_progress() as progress:
        for camera, files in source.survey(progress):
            clips = sum(file.video for file in files)
            times = sorted(file.time for file in files if file.time and file.time_source in CAPTURE_TIMES)
            counts = (f"{count:,}" for count in (len(files) - clips, clips, len(files) - len(times)))
            ends = (times[at].isoformat(" ", "seconds") if times else "-" for at in (0, -1))
            rows.append([camera, *counts, *ends])
    return table(rows, right=(1, 2, 3))
