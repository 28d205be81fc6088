"""`t3a bench`: how each precision of a model does on this device."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a_cli.device_options import Device
from t3a_cli.progress import show_progress
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a_cli.checkup.bench import Bench


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder, from `t3a export`.")],
    images: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Your own photos. Throughput then includes decoding them.")
    ] = None,
    device: Annotated[Device, typer.Option(help="auto measures the CPU, and CUDA where it works.")] = Device.auto,
    seconds: Annotated[float, typer.Option(help="How long each measurement lasts.")] = 2.0,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with shares as fractions.")] = False,
) -> None:
    """Measure each precision's throughput, latency, memory and agreement here, and recommend one."""
    if not 0 < seconds <= 600:
        raise typer.BadParameter(f"{seconds} is not above 0 and at most 600", param_hint="--seconds")
    from t3a_cli.checkup.bench import bench

    with show_progress() as progress:
        result = bench(model, images=images, device=device.value, seconds=seconds, progress=progress)
    print(json.dumps(asdict(result), indent=2) if as_json else _as_text(result))


def _as_text(result: "Bench") -> str:
    rows = [["device", "precision", "throughput", "latency", "memory", "agreement", "cosine"]]
    for trial in result.trials:
        rows.append([trial.device, trial.precision])
        if trial.frames_per_second is not None:
            rows[-1] += [
                f"{trial.frames_per_second:,.1f}/s",
                f"{trial.latency_ms:,.1f} ms",
                f"{trial.memory_mb:,.0f} MB",
            ]
            rows[-1] += [f"{trial.agreement:.1%}", f"{trial.cosine:.4f}"]
    lines = [table(rows, right=range(2, 7)), ""]
    lines.append("Throughput is on all cores, and latency is for one decoded frame.")
    lines.append("Agreement is with the labels of the model's most exact precision on the CPU.")
    if result.photos:
        lines.append(f"Measured on {result.photos} of your photos. Throughput includes decoding them.")
    else:
        lines.append("Measured on parts of the model's probe pictures. To measure on your photos, add --images FOLDER.")
    lines += [f"Not {one.precision} on {one.device}: {one.objection}." for one in result.trials if one.objection]
    best = result.recommended
    advice = (
        f"--device {best.device} --precision {best.precision}" if best else "none of these. Run `t3a doctor MODEL`."
    )
    return "\n".join([*lines, f"Recommended: {advice}"])
