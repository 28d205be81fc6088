"""`t3a labels`: a results folder's labels, with their kinds and scientific names."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from t3a_cli.commands.streams import unless_queued
from t3a_cli.loading import loading
from t3a_cli.table import table

UNSTATED = (
    "Pictures of {0} are withheld like those of people until each has a kind: "
    "t3a labels {1} kind LABEL animal (or person, vehicle, empty)"
)


class Action(str, Enum):
    rename = "rename"
    kind = "kind"
    scientific = "scientific"


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    action: Annotated[
        Action | None,
        typer.Argument(
            metavar="[ACTION]",
            case_sensitive=False,
            help="rename LABEL NEW: rename it, or merge it into NEW. kind LABEL animal|person|vehicle|empty. "
            "scientific LABEL NAME, or scientific TABLE for a table of label,scientificName.",
        ),
    ] = None,
    label: Annotated[str | None, typer.Argument(metavar="[LABEL]", show_default=False)] = None,
    value: Annotated[str | None, typer.Argument(metavar="[VALUE]", show_default=False)] = None,
) -> None:
    """List the labels, rename or merge one, or give one its kind or its scientific name."""
    if action and (label is None or (value is None and not (action is Action.scientific and Path(label).is_file()))):
        raise typer.BadParameter(f"{action.value} takes a label and what it is to become; see --help")
    with loading():
        from t3a.engine.cameras import submit
        from t3a.engine.cameras.commands import Command, DescribeLabel, RenameLabel
        from t3a.outputs.deployments import read_species
        from t3a.store import Results

    commands: list[Command] = []
    if label is not None and value is None:
        with Results.latest(folder) as results:
            names = read_species(Path(label), results.model)
        commands += [DescribeLabel(one, scientific=name) for one, (_, name) in names.items() if name]
        if not commands:
            raise typer.BadParameter(f"{label} has none of the labels under the columns label and scientificName")
    elif label is not None and value is not None:
        commands.append(
            RenameLabel(label, value)
            if action is Action.rename
            else DescribeLabel(label, value.strip().lower())
            if action is Action.kind
            else DescribeLabel(label, scientific=value)
        )
    for one in commands:
        with unless_queued():
            submit(folder, one)
    print(_listing(folder))


def _listing(folder: Path) -> str:
    from t3a.base.names import fold, listing
    from t3a.store import Results
    from t3a.store.summaries import count_visits

    rows = [["label", "kind", "visits", "reviewed", "scientific name", "formerly"]]
    with Results.open(folder) as results:
        model = results.model
        for label in model.labels:
            counts = (f"{count:,}" for count in count_visits(results, None, label))
            former = [old for old, new in model.spellings.items() if new == label and fold(old) != fold(new)]
            rows.append(
                [label, model.kind_of(label) or "?", *counts, model.scientific.get(label, ""), ", ".join(former)]
            )
    unstated = [label for label in model.labels if not model.kind_of(label)]
    note = f"\n\n{UNSTATED.format(listing(unstated, len(unstated)), folder)}" if unstated else ""
    return table(rows, right=(2, 3)) + note
