"""`t3a eval`: the plain head and each adjuster, side by side on one labelled domain."""

import json
from dataclasses import asdict
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from t3a_cli import data_options as data
from t3a_cli.device_options import Device, DeviceOption, Precision, PrecisionOption
from t3a_cli.progress import show_progress

if TYPE_CHECKING:
    from t3a.sources.evaluation.evaluate import Evaluation


class Protocol(str, Enum):
    stream = "stream"
    paper = "paper"


def command(
    folder: Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder, from `t3a export`.")],
    sources: Annotated[list[Path], typer.Argument(metavar="DATA...", help=data.DATA_HELP)],
    domain: Annotated[
        str | None, typer.Option("--domain", metavar="DOMAIN", help="The domain to score, if DATA has several.")
    ] = None,
    protocol: Annotated[
        Protocol,
        typer.Option(help='stream: every frame, one at a time. paper: DomainBed\'s "in" split, in batches of 32.'),
    ] = Protocol.stream,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with shares as fractions.")] = False,
    correct_every: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Simulate a reviewer who labels every Nth frame after it is scored."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Decides the paper's split, and any shuffle.")] = 0,
    device: DeviceOption = Device.auto,
    precision: PrecisionOption = Precision.auto,
    file_column: data.FileColumn = None,
    label_column: data.LabelColumn = None,
    domain_column: data.DomainColumn = None,
    time_column: data.TimeColumn = None,
    sequence_column: data.SequenceColumn = None,
    image_root: data.ImageRoot = None,
) -> None:
    """Measure accuracy on labelled images, with and without adaptation."""
    from t3a.data.labelled import Columns, read_labelled
    from t3a.model import Model
    from t3a.sources.evaluation.evaluate import evaluate

    model = Model.open(folder)
    columns = Columns(file_column, label_column, domain_column, time_column, sequence_column)
    samples = read_labelled(sources, columns=columns, root=image_root)
    with show_progress() as progress:
        result = evaluate(
            model,
            samples,
            domain,
            protocol=protocol.value,
            seed=seed,
            correct_every=correct_every,
            device=device.value,
            precision=precision.value,
            progress=progress,
        )
    if as_json:
        settings = {"model": model.id, "calibrated": model.tuning.calibrated, "correct_every": correct_every}
        print(json.dumps(settings | _as_json(result), indent=2))
        return
    print("\n".join(_as_text(result)))
    if correct_every:
        print(f"One frame in {correct_every} was corrected after it was scored. Only guarded learns from that.")
    if not model.tuning.calibrated:
        print("The model is uncalibrated: it was exported without source validation data.")


def _as_json(result: "Evaluation") -> dict[str, Any]:
    return {
        "domain": result.domain,
        "protocol": result.protocol,
        "device": result.device,
        "precision": result.precision,
        "frames": sum(result.counts),
        "classes": dict(zip(result.classes, result.counts, strict=True)),
        "unknown_classes": result.unknown,
        "unreadable": [str(path) for path in result.unreadable],
        "adjusters": {
            name: asdict(scores) | {"recall": dict(zip(result.classes, scores.recall, strict=True))}
            for name, scores in result.scores.items()
        },
    }


def _as_text(result: "Evaluation") -> list[str]:
    from rich.cells import cell_len

    def share(value: float | None) -> str:
        return "-" if value is None else f"{value:.1%}"

    scores = result.scores.values()
    rows = [
        ["", *("plain head" if name == "none" else name for name in result.scores)],
        ["accuracy", *(share(one.accuracy) for one in scores)],
        ["balanced accuracy", *(share(one.balanced_accuracy) for one in scores)],
        ["entropy (nats)", *(f"{one.entropy:.3f}" for one in scores)],
        ["calibration error", *(share(one.calibration_error) for one in scores)],
        [""],
        ["recall (frames)"],
    ]
    for at, (name, count) in enumerate(zip(result.classes, result.counts, strict=True)):
        if count:
            rows.append([f"  {name} ({count:,})", *(share(one.recall[at]) for one in scores)])
    rows += [[""], ["accuracy (coverage)"]]
    for points in zip(*(one.coverage for one in scores), strict=True):
        if points[0].min_confidence:
            cells = (f"{share(point.accuracy)} ({point.coverage:.0%})" for point in points)
            rows.append([f"  confidence >= {points[0].min_confidence:g}", *cells])
    width = max(cell_len(row[0]) for row in rows)
    about = f"{result.protocol} protocol, {result.precision} on {result.device}"
    lines = [f"{result.domain}: {sum(result.counts):,} frames scored; {about}", ""]
    for title, *values in rows:
        lines.append((title + " " * (width - cell_len(title)) + "".join(f"{value:>15}" for value in values)).rstrip())
    if result.unknown:
        lacking = ", ".join(f"{name} ({count:,})" for name, count in sorted(result.unknown.items()))
        lines += ["", f"Streamed but not scored, because the model lacks the class: {lacking}."]
    if result.unreadable:
        lines += ["", f"Unreadable images skipped: {len(result.unreadable):,}."]
    return lines
