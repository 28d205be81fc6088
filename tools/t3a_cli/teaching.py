"""What `t3a start` and `t3a train` share when a teacher labels the cards: their options, and what they say."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a.base.errors import InputError
from t3a.base.names import match
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a_training.teachers.record import Course, Teaching

PANEL = "Without labels"
SHOWN = 3  # pictures of each missing species

Species = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LIST",
        help='The animals to expect: "deer,red fox", or a file with a name on each line. empty, person and vehicle '
        "need no listing.",
        rich_help_panel=PANEL,
    ),
]
Detections = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="SpeciesNet's or MegaDetector's output on these cards. Its boxes and species teach.",
        rich_help_panel=PANEL,
    ),
]
SampleSize = Annotated[
    int | None,
    typer.Option(
        "--sample",
        min=1,
        max=10_000,
        metavar="N",
        help="The most pictures that the teacher sees.",
        show_default="1,200",
        rich_help_panel=PANEL,
    ),
]
Teacher = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The image-text model that names animals: a SigLIP or CLIP model on Hugging Face, or its folder.",
        show_default="SigLIP 2",
        rich_help_panel=PANEL,
    ),
]
AsTyped = Annotated[bool, typer.Option("--as-typed", help="Accept names that look misspelt.", rich_help_panel=PANEL)]


def course_of(
    species: list[str] | None,
    detections: Path | None,
    backbone: str | None,
    sample: int | None,
    teacher: str | None,
    as_typed: bool,
) -> "Course":
    from t3a_export.foreign.class_names import read_names
    from t3a_training.teachers.record import Course
    from t3a_training.teachers.species import EXAMPLE, checked_species

    if species is None and detections is None:
        raise InputError(f"give the animals to expect, {EXAMPLE}; or another tool's species, as --detections FILE")
    names = [name for given in species or () if given.strip() for name in read_names(given, "--species")]
    teacher = str(Path(teacher).absolute()) if teacher and Path(teacher).is_dir() else teacher
    chosen = {"backbone": backbone, "sample": sample, "namer": teacher}
    return Course(
        species=() if species is None else checked_species(names, check_spelling=not as_typed),
        **{name: value for name, value in chosen.items() if value is not None},  # type: ignore[arg-type]
    )


def check_apart(cards: Path, out: Path) -> None:
    if out.is_file():
        raise InputError(f"{out} is a file; expected a folder for --out")
    if cards.is_dir() and out.resolve().is_relative_to(cards.resolve()):
        raise typer.BadParameter(f"{out} is inside CARDS, which is never written to", param_hint="--out")


def labelled(teaching: "Teaching") -> str:
    counts = Counter(teaching.labels.values())
    rows = [["class", "model-labelled"], *([name, f"{counts[name]:,}"] for name in teaching.classes)]
    return (
        f"{table(rows, right=(1,))}\n\n"
        f"{counts.total():,} pictures were model-labelled, by {teaching.taught_by}. Nobody has checked them."
    )


def missing(teaching: "Teaching", learned: tuple[str, ...] = ()) -> list[str]:
    """Lines on the species that the list seems to lack, but for those that reviews have added."""
    if not (lacking := [one for one in teaching.missing if not match(one.name, learned)]):
        return []
    lines = ["These species may be missing from your list. Check the pictures:"]
    for name, pictures in ((one.name, one.pictures) for one in lacking):
        lines.append(f"  {name}, in {len(pictures):,} of the {len(teaching.beliefs):,} pictures that the teacher saw")
        lines += [f"    {path}" for path in pictures[:SHOWN]]
    return [*lines, "If they are there, add them to --species and repeat the command."]
