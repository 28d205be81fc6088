"""`t3a train`: labelled images to a run folder."""

import math
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a_cli import data_options as data
from t3a_cli import teaching as taught
from t3a_cli.device_options import Device
from t3a_cli.progress import show_progress
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a_training.config import Options
    from t3a_training.teachers.record import Course
    from t3a_training.trainer import Outcome


class Protocol(str, Enum):
    standard = "standard"
    paper = "paper"


class BatchNorm(str, Enum):
    live = "live"
    folded = "folded"


ALGORITHMS = "erm, irm, groupdro, mixup, mldg, coral, mmd, dann, cdann, mtl, sagnet, arm, vrex or rsc."
BACKBONES = (
    "The recipe accurate (the default) or fast, any timm model, or one of the paper's. With an option for fine-tuning, "
    "such as --steps, the default is resnet18."
)
LOOKS = "2 finds the animal and looks again. By default a recipe does if DATA has boxes, or if it wins without them."


def _recipe(text: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, rich_help_panel="The recipe", show_default=False)


def command(
    sources: Annotated[list[Path], typer.Argument(metavar="DATA...", help=data.DATA_HELP)],
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder. The same command resumes it.")],
    target: Annotated[
        str | None, typer.Option(metavar="DOMAIN", help="A domain to leave out. Without it, every domain trains.")
    ] = None,
    backbone: Annotated[str | None, typer.Option(metavar="NAME", help=BACKBONES)] = None,
    looks: Annotated[int | None, typer.Option(metavar="1|2", help=LOOKS)] = None,
    boxes: Annotated[
        Path | None,
        typer.Option(metavar="MEGADETECTOR.json", help="Learn where to look from a detector's boxes on DATA's images."),
    ] = None,
    species: taught.Species = None,
    detections: taught.Detections = None,
    sample: taught.SampleSize = None,
    teacher: taught.Teacher = None,
    as_typed: taught.AsTyped = False,
    algorithm: Annotated[str, typer.Option(metavar="NAME", help=ALGORITHMS)] = "erm",
    steps: Annotated[
        int | None, typer.Option(help="By default, three passes over the images, within 150 to 5,001 steps.")
    ] = None,
    freeze_backbone: Annotated[
        bool, typer.Option("--freeze-backbone", help="Compute features once and fit only the head. Quick on a CPU.")
    ] = False,
    seed: Annotated[int, typer.Option(help="Decides the split, the order, the augmentation and new weights.")] = 0,
    device: Annotated[
        Device, typer.Option(help="auto takes CUDA, with mixed precision, if it is there.")
    ] = Device.auto,
    protocol: Annotated[
        Protocol, _recipe("standard, or paper for DomainBed's split, rate, batch and 5,001 steps.")
    ] = Protocol.standard,
    pretrained: Annotated[bool, _recipe("Start from timm's weights (the default), or from random ones.")] = True,
    image_size: Annotated[int | None, _recipe("The side in pixels. By default, the backbone's own.")] = None,
    batch_size: Annotated[int | None, _recipe("Images from each domain in a step. By default, 36 in all.")] = None,
    learning_rate: Annotated[float | None, _recipe("The backbone's peak rate. The default suits its kind.")] = None,
    validate_every: Annotated[int | None, _recipe("Steps between validations. By default, ten at most.")] = None,
    balance: Annotated[
        float | None, _recipe("From 0 (each image counts the same) to 1 (each class does). By default, 0.5.")
    ] = None,
    augment: Annotated[bool, _recipe("Crop, flip and recolour training images at random (the default).")] = True,
    batch_norm: Annotated[
        BatchNorm, _recipe("live (the default), or folded into the convolutions before training.")
    ] = BatchNorm.live,
    weight_decay: Annotated[float, _recipe("Adam's L2 penalty. By default, none.")] = 0,
    dropout: Annotated[float, _recipe("The share of features dropped in training. By default, none.")] = 0,
    settings: Annotated[
        list[str] | None, _recipe("One of the algorithm's own settings, as NAME=NUMBER. Repeat it for more.", "--set")
    ] = None,
    file_column: data.FileColumn = None,
    label_column: data.LabelColumn = None,
    domain_column: data.DomainColumn = None,
    time_column: data.TimeColumn = None,
    sequence_column: data.SequenceColumn = None,
    image_root: data.ImageRoot = None,
) -> None:
    """Train a classifier on labelled images or, with --species or --detections, on cards that a teacher labels."""
    from pydantic import ValidationError

    from t3a.data.labelled import Columns, read_labelled, with_detections
    from t3a_training.config import Options, default_backbone

    try:
        options = Options(
            backbone="resnet18" if backbone is None else backbone,
            looks=2 if boxes and looks is None else looks,
            pretrained=pretrained,
            algorithm=algorithm,
            protocol=protocol.value,
            target=target,
            freeze_backbone=freeze_backbone,
            augment=augment,
            seed=seed,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            image_size=image_size,
            validate_every=validate_every,
            balance=balance,
            batch_norm=batch_norm.value,
            weight_decay=weight_decay,
            dropout=dropout,
            settings=dict(map(_setting, settings or [])),
        )
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "--" + str(fault["loc"][0]).replace("_", "-")
        raise typer.BadParameter(f"{fault['input']}{fault['msg'].removeprefix('Input')}", param_hint=flag) from None
    if species is not None or detections:
        if len(sources) > 1 or boxes or target:
            raise typer.BadParameter(
                "these take one folder of cards, and no --boxes or --target", param_hint="--species and --detections"
            )
        if backbone is None and options != Options():
            backbone = default_backbone(options)
        course = taught.course_of(species, detections, backbone, sample, teacher, as_typed)
        _teach(sources[0], out, course, detections, options, device)
        return
    if sample or teacher or as_typed:
        raise typer.BadParameter(
            "these go with --species or --detections", param_hint="--sample, --teacher and --as-typed"
        )
    columns = Columns(file_column, label_column, domain_column, time_column, sequence_column)
    samples = read_labelled(sources, columns=columns, root=image_root)
    if boxes:
        samples = with_detections(samples, boxes)

    from t3a_training.run_folder import read_record
    from t3a_training.trainer import train

    if backbone is None:  # a run goes on as it began, whatever the default was then
        begun = read_record(out)
        kept = begun and begun.options.backbone == options.backbone
        options = options if kept else options.model_copy(update={"backbone": default_backbone(options)})
    with show_progress() as progress:
        outcome = train(samples, out, options, device=device.value, progress=progress)
    _print(outcome, out)


def _teach(
    cards: Path, out: Path, course: "Course", detections: Path | None, options: "Options", device: Device
) -> None:
    from t3a.sources.cards.scan import Source

    source = Source.find(cards)
    taught.check_apart(cards, out)

    from t3a_training.teachers.teaching import teach

    with show_progress() as progress:
        teaching = teach(source, out, course, detections, options=options, device=device.value, progress=progress)
    print(taught.labelled(teaching), *taught.missing(teaching), sep="\n")
    print(f"The run is in {out}. `t3a export` turns it into a model for the device.")


def _setting(text: str) -> tuple[str, float]:
    name, _, number = text.partition("=")
    with suppress(ValueError):
        if math.isfinite(value := float(number)):
            return name.strip().lower().replace("-", "_"), value
    raise typer.BadParameter(f"{text!r}; expected NAME=NUMBER, such as gamma=0.5", param_hint="--set")


def _print(outcome: "Outcome", out: Path) -> None:
    record, score = outcome.record, outcome.score
    rows = [("class", "training", "left out" if score.left_out else "validation", "recall")]
    for name in record.classes:
        recall = f"{score.recall[name]:.1%}" if name in score.recall else "-"
        rows.append((name, f"{outcome.training[name]:,}", f"{outcome.validation[name]:,}", recall))
    print(table(rows, right=(1, 2, 3)), end="\n\n")
    if score.left_out:
        print(f"Accuracy on source domains left out in turn: {score.accuracy:.1%}, as a mean over them.")
    elif score.accuracy is not None:
        step = "" if record.config.freeze_backbone else f", at step {score.step:,} of {record.config.steps:,}"
        print(f"Validation accuracy: {score.accuracy:.1%}, as a mean over the source domains{step}.")
    if record.backbone.locator:
        print("The model looks twice: at the whole picture, then at the part where it expects the subject.")
    if record.unreadable:
        print(f"Unreadable images skipped: {len(record.unreadable):,}.")
    print(f"The run is in {out}. `t3a export` turns it into a model for the device.")
