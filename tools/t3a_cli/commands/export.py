"""`t3a export`: a run folder, or a model that was trained elsewhere, to a model folder."""

import re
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


def _fact(text: str, metavar: str | None = None, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="A model that was trained elsewhere")


def command(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="SOURCE",
            help="A run folder, an ONNX classifier, a DomainBed checkpoint, or a timm model's name, folder or weights.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model folder. Only another model is replaced.")],
    precision: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Write only these, of fp32,fp16,int8. It may be repeated."),
    ] = None,
    calibrate: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Images to calibrate int8 on. For a model without source images, labelled ones (any DATA) also give "
            "M, source statistics and calibrated confidences.",
        ),
    ] = None,
    image_root: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where the source images are, if they moved after training.")
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASSES", help="Keep only these classes: a,b,c or a file of names. It may be repeated."),
    ] = None,
    detector: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.onnx|owlvit",
            help="A detector to run on every frame: an end-to-end one such as MegaDetector v6, or ours.",
        ),
    ] = None,
    detection_threshold: Annotated[
        float | None, typer.Option(help="The detector's score from which a box counts.", show_default="0.2 for a file")
    ] = None,
    classes: Annotated[
        str | None, _fact("The outputs' names in order: a,b,c, a text or JSON file, or a folder of DATA.", "NAMES")
    ] = None,
    architecture: Annotated[str | None, _fact("timm's name for the network of a file of weights.", "NAME")] = None,
    size: Annotated[str | None, _fact("The input's side in pixels, or HEIGHTxWIDTH.", "PIXELS")] = None,
    mean: Annotated[str | None, _fact("Taken from pixels scaled to 0..1. One number, or three.", "R,G,B")] = None,
    std: Annotated[str | None, _fact("What they are then divided by. Fractions such as 1/255 work.", "R,G,B")] = None,
    resize: Annotated[str | None, _fact("stretch, or cover to keep proportions and crop the centre.", "HOW")] = None,
    crop_fraction: Annotated[float | None, _fact("The share of each side that is kept after resizing.")] = None,
    interpolation: Annotated[str | None, _fact("bilinear, bicubic, lanczos or nearest.", "FILTER")] = None,
    bgr: Annotated[bool, _fact("The ONNX model takes blue first.", None, "--bgr")] = False,
    layout: Annotated[str | None, _fact("nchw or nhwc, where an ONNX model's input does not show it.", "AXES")] = None,
    output: Annotated[str | None, _fact("The ONNX output to use, where there are several heads.", "NAME")] = None,
    empty: Annotated[list[str] | None, _role("nothing is there")] = None,
    person: Annotated[list[str] | None, _role("a person")] = None,
    vehicle: Annotated[list[str] | None, _role("a vehicle")] = None,
) -> None:
    """Turn a trained model into a model folder that runs without PyTorch."""
    from t3a_export.exporting import export_model
    from t3a_export.foreign.class_names import read_names
    from t3a_export.foreign.facts import Facts

    facts = Facts(
        classes=classes,
        architecture=architecture,
        size=_size(size),
        mean=_colours(mean, "--mean"),
        std=_colours(std, "--std"),
        resize=resize and resize.lower(),
        interpolation=interpolation and interpolation.lower(),
        crop_fraction=crop_fraction,
        bgr=bgr or None,
        layout=layout and layout.lower(),
        output=output,
    )
    kept = [name for given in keep or [] for name in read_names(given, "--keep")]
    roles = {"empty": empty or [], "person": person or [], "vehicle": vehicle or []}
    with show_progress() as progress:
        model = export_model(
            source,
            out,
            facts=facts,
            keep=kept,
            calibrate=calibrate,
            image_root=image_root,
            roles=roles,
            precisions=precision and [name.strip().lower() for given in precision for name in given.split(",")],
            detector=detector,
            detection_threshold=detection_threshold,
            progress=progress,
        )
    _print(model)
    print(f"The model is in {out}. Next: t3a run MODEL PHOTOS --out RESULTS")


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"\s*(\d{1,5})\s*(?:[x,]\s*(\d{1,5})\s*)?", text.lower())):
        raise typer.BadParameter(f"{text!r}; expected 224, or a height and a width as in 240x320", param_hint="--size")
    return int(found[1]), int(found[2] or found[1])


def _colours(text: str | None, flag: str) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        quotients = (part.partition("/") for part in re.split(r"[,;\s]+", text.strip("[]() ")))
        values = tuple(float(above) / float(below or 1) for above, _, below in quotients)
    except (ValueError, ZeroDivisionError):
        values = ()
    if len(values) not in (1, 3):
        raise typer.BadParameter(f"{text!r}; expected one number, or three as in 0.485,0.456,0.406", param_hint=flag)
    return values * (3 // len(values))


def _print(model: "Model") -> None:
    from t3a.adjusters.blanks import RECALL
    from t3a.adjusters.certainty import PRECISION
    from t3a.engine.cameras.cameras import DEFAULT_ADJUSTER

    variants, steps, provenance = model.manifest.variants, model.manifest.preprocessing, model.manifest.provenance
    if "from" in provenance:
        mean, std = (", ".join(f"{value:.4g}" for value in values) for values in (steps.mean, steps.std))
        print(
            f"Classes: {len(model.classes):,}. Pictures: {steps.size[0]} x {steps.size[1]}, "
            f"{'BGR' if provenance.get('bgr') else 'RGB'}, resized to {steps.resize} ({steps.interpolation}, crop "
            f"fraction {steps.crop_fraction:g}); mean {mean}; deviation {std}.\n"
        )
    rows = [["precision", "MB", "images", "cosine", "same label", "accuracy", "original's"]]
    for precision, variant in variants.items():
        parity = variant.parity
        size = sum((model.folder / name).stat().st_size for name in variant.files)
        shares = (parity[name] for name in ("agreement", "accuracy", "reference_accuracy"))
        rows.append([precision, f"{size / 1e6:.1f}", f"{parity['images']:,}", f"{parity['mean_cosine']:.4f}"])
        rows[-1] += ["-" if share is None else f"{share:.1%}" for share in shares]
    print(table(rows, right=range(1, 7)), end="\n\n")
    if model.looks == 2:
        shares = (f"{variant.parity['box_overlap']:.1%} at {precision}" for precision, variant in variants.items())
        print(f"The model looks twice. Its boxes overlap the original's by {', '.join(shares)}.")
    if found := model.manifest.detector:
        print(f"Its detector is {found.name}, at {', '.join(found.variants)}; boxes count from {found.threshold:g}.")
    if "taught_by" in provenance:
        print(f"Its images were model-labelled, by {provenance['taught_by']}. No figure here is against true labels.")
    for precision, variant in variants.items():
        if variant.rejected:
            print(f"auto will not pick {precision}, because {variant.rejected}.")
    if all(variant.rejected for variant in variants.values()):
        print("So the model runs only where --precision names one. To give auto a choice, export it with fp32 too.")
    if not provenance["int8_calibration"]["images"]:
        print("It was checked on made-up pictures, and has only fp32. For int8 and fp16, give images with --calibrate.")
    if "int8" in variants and (layers := variants["int8"].parity["float_layers"]):
        print(f"int8 leaves the first {layers} layers in float, because this network is sensitive to their rounding.")
    supports = model.tuning.max_supports or "all"
    if model.tuning.calibrated:
        print(f"T3A's supports for each class (M), chosen on source images held out: {supports}.")
    else:
        print(f"There are no source validation images, so the model is uncalibrated and M is {supports}.")
    basis = f"on source images held out, {PRECISION:.0%} of the others were right"
    least = model.tuning.min_confidences[DEFAULT_ADJUSTER]
    print(f"Answers below a confidence of {least:.2f} are uncertain{'' if least == PRECISION else f': {basis}'}.")
    if (threshold := model.tuning.blank_thresholds.get(DEFAULT_ADJUSTER)) is not None:
        print(
            f"A visit is surely empty if P(empty) is above {threshold} in all its frames. On source domains left out "
            f"in turn, that keeps {RECALL:.0%} of the other visits or more."
        )
    for role in dict.fromkeys(model.roles.values()):
        print(f"Classes that mean {role}: {', '.join(name for name in model.roles if model.roles[name] == role)}.")
