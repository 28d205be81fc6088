"""The options of every command that reads DATA. Each defaults to None."""

from pathlib import Path
from typing import Annotated

import typer

DATA_HELP = (
    "Labelled images: domain/class/image or class/image folders, tagged pictures, a table, or COCO Camera Traps JSON."
)
_PANEL = "Reading DATA"


def _column(name: str, meaning: str) -> typer.models.OptionInfo:
    return typer.Option(
        f"--{name}-column", metavar="HEADER", help=f"The table's column of {meaning}.", rich_help_panel=_PANEL
    )


FileColumn = Annotated[str | None, _column("file", "image paths")]
LabelColumn = Annotated[str | None, _column("label", "labels, or the branch of keywords")]
DomainColumn = Annotated[str | None, _column("domain", "cameras or sites")]
TimeColumn = Annotated[str | None, _column("time", "capture times")]
SequenceColumn = Annotated[str | None, _column("sequence", "burst ids")]
ImageRoot = Annotated[
    Path | None,
    typer.Option(
        "--image-root",
        metavar="FOLDER",
        help="Where the paths in a CSV or JSON file start. By default, that file's folder.",
        rich_help_panel=_PANEL,
    ),
]
