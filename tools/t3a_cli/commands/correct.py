"""`t3a correct`: a reviewer's labels, for one frame or from a CSV."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a.errors import InputError
from t3a_cli.commands.streams import QUEUED

if TYPE_CHECKING:
    from t3a.store import Results


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    target: Annotated[
        str, typer.Argument(metavar="FRAME|CSV", help="A frame's id or file, or a CSV from the report or Timelapse.")
    ],
    label: Annotated[str | None, typer.Argument(metavar="[LABEL]", help="What the frame shows.")] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take back the frame's correction.")] = False,
    new_species: Annotated[
        bool, typer.Option("--new-species", help="Record labels that the model lacks, for retraining.")
    ] = False,
    label_column: Annotated[str | None, typer.Option(metavar="HEADER", help="The CSV's column of labels.")] = None,
    relative_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The folder that the CSV's paths start from.")
    ] = None,
    overrule: Annotated[
        bool, typer.Option("--overrule", help="Let a frames CSV replace corrections that may be later than it.")
    ] = False,
) -> None:
    """Correct or confirm labels. Each teaches its camera from then on; the model's own answer stays on record."""
    one_frame = withdraw or label is not None
    if (withdraw and label is not None) or not (one_frame or Path(target).is_file() or "." in target):
        raise typer.BadParameter("give a frame and its label, a frame and --withdraw, or a CSV")

    from t3a.cameras import Command, submit
    from t3a.outputs.corrections_csv import read_corrections
    from t3a.outputs.predictions import record_unedited, tables_in, write_predictions
    from t3a.store import Results

    with Results.open(folder) as results:
        if one_frame:
            corrections = [(_frame_id(results, target), label)]
        else:
            corrections = read_corrections(
                results,
                Path(target),
                label_column=label_column,
                relative_to=relative_to,
                new_species=new_species,
                overrule=overrule,
            )
        record_unedited(results)
    if not submit(folder, Command("correct", corrections=corrections, new_species=new_species)):
        print(QUEUED)
        return
    withdrawn = sum(label is None for _, label in corrections)
    print(f"Recorded {len(corrections) - withdrawn:,} and withdrew {withdrawn:,} corrections.")
    if corrections and tables_in(folder):
        with Results.open(folder) as results:
            write_predictions(results)


def _frame_id(results: "Results", target: str) -> str:
    from t3a.data.listed_paths import forward
    from t3a.media.paths import storable
    from t3a.store.summaries import frames_at_path

    if results.frame(target):
        return target
    ids = frames_at_path(results, storable(target), 2) or frames_at_path(results, storable(forward(target)), 2)
    if len(ids) > 1:
        raise InputError(
            f"{target} names several frames, of a clip or of several cards; give an id from the frames CSV"
        )
    return ids[0] if ids else storable(target)
