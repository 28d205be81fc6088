"""`t3a export`: a run folder to a model folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a_cli.progress import show_progress
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a.model import Model


def _role(meaning: str) -> typer.models.OptionInfo:
    return typer.Option(
        metavar="CLASS",
        help=f'A class that means {meaning}, in place of the usual names. Repeat it for several; "" for none.',
        rich_help_panel="Roles of classes",
    )


def command(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A run folder that `t3a train` wrote.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder. Only another model is replaced.")],
    calibrate: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Images to calibrate int8 on, in place of the source images. No labels."),
    ] = None,
    image_root: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where the source images are, if they moved after training.")
    ] = None,
    empty: Annotated[list[str] | None, _role("nothing is there")] = None,
    person: Annotated[list[str] | None, _role("a person")] = None,
    vehicle: Annotated[list[str] | None, _role("a vehicle")] = None,
) -> None:
    """Turn a trained run into a model folder that runs without PyTorch."""
    from t3a_export.exporting import export_run

    roles = {"empty": empty or [], "person": person or [], "vehicle": vehicle or []}
    with show_progress() as progress:
        model = export_run(source, out, calibrate=calibrate, image_root=image_root, roles=roles, progress=progress)
    _print(model)
    print(f"The model is in {out}. Next: t3a run MODEL PHOTOS --out RESULTS")


def _print(model: "Model") -> None:
    variants = model.manifest.variants
    rows = [["precision", "MB", "images", "cosine", "same label", "accuracy", "PyTorch's"]]
    for precision, variant in variants.items():
        parity = variant.parity
        size = sum((model.folder / name).stat().st_size for name in variant.files)
        shares = (parity[name] for name in ("agreement", "accuracy", "reference_accuracy"))
        rows.append([precision, f"{size / 1e6:.1f}", f"{parity['images']:,}", f"{parity['mean_cosine']:.4f}"])
        rows[-1] += ["-" if share is None else f"{share:.1%}" for share in shares]
    print(table(rows, right=range(1, 7)), end="\n\n")
    for precision, variant in variants.items():
        if variant.rejected:
            print(f"auto will not pick {precision}, because {variant.rejected}.")
    supports = model.tuning.max_supports or "all"
    if model.tuning.calibrated:
        print(f"T3A's supports for each class (M), chosen on source validation images: {supports}.")
    else:
        print(f"There are no source validation images, so the model is uncalibrated and M is {supports}.")
    for role in dict.fromkeys(model.roles.values()):
        print(f"Classes that mean {role}: {', '.join(name for name in model.roles if model.roles[name] == role)}.")
