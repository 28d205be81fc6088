"""`t3a correct`: a reviewer's labels, for a frame, a visit or an event, or from a CSV."""

import logging
import re
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a.base.errors import InputError
from t3a_cli.commands.streams import QUEUED
from t3a_cli.loading import loading

if TYPE_CHECKING:
    from t3a.store import Results
    from t3a.store.records import Correction

log = logging.getLogger(__name__)


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    target: Annotated[
        str, typer.Argument(metavar="ID|CSV", help="The id of a frame, visit or event; a file; or a CSV of labels.")
    ],
    label: Annotated[str | None, typer.Argument(metavar="[LABEL]", help="What it shows.")] = None,
    count: Annotated[int | None, typer.Option(metavar="N", min=1, help="How many of them there are.")] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="LABEL[=N]", help="A further species, and its count. May be repeated.")
    ] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take back its correction.")] = False,
    new_species: Annotated[
        bool, typer.Option("--new-species", help="Record labels that the model lacks, for retraining.")
    ] = False,
    label_column: Annotated[str | None, typer.Option(metavar="HEADER", help="The CSV's column of labels.")] = None,
    relative_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The folder that the CSV's paths start from.")
    ] = None,
    overrule: Annotated[
        bool, typer.Option("--overrule", help="Let a CSV replace corrections that may be later than it.")
    ] = False,
    no_csv: Annotated[bool, typer.Option("--no-csv", hidden=True)] = False,
) -> None:
    """Correct or confirm labels. Each teaches its camera from then on; the model's own answer stays on record."""
    one_frame = withdraw or label is not None
    if (withdraw and label is not None) or not (one_frame or Path(target).is_file() or "." in target):
        raise typer.BadParameter("give a frame and its label, a frame and --withdraw, or a CSV")
    if label is None and (count or also):
        raise typer.BadParameter("--count and --also go with a label")
    animals = {} if label is None else {label: count, **dict(map(_counted, also or ()))}

    with loading():
        from t3a.engine.cameras import Command, submit
        from t3a.store import Results

    with Results.open(folder) as results:
        if one_frame:
            corrections = _corrections_of(results, target, animals, new_species)
        else:
            from t3a.outputs.corrections_csv import read_corrections

            corrections = read_corrections(
                results,
                Path(target),
                label_column=label_column,
                relative_to=relative_to,
                new_species=new_species,
                overrule=overrule,
            )
    if not submit(folder, Command("correct", corrections=corrections, new_species=new_species)):
        print(QUEUED)
        return
    withdrawn = sum(label is None for _, label, *_ in corrections)
    print(f"Recorded {len(corrections) - withdrawn:,} and withdrew {withdrawn:,} corrections.")
    with Results.open(folder) as results:
        _warn_of_outvoted(results, [id for id, label, *_ in corrections if label])


def _counted(text: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.+)=(\d{1,9})", text)
    return (found[1], int(found[2])) if found else (text, None)


def _corrections_of(
    results: "Results", target: str, animals: dict[str, int | None], new_species: bool
) -> list["Correction | tuple[str, str | None]"]:
    from t3a.store.events import find_event
    from t3a.store.records import Correction
    from t3a.store.reviews import review
    from t3a.store.visits import VISIT_ID, find_visit, frames_of

    if VISIT_ID.fullmatch(id := target.strip().lower()):
        if not (visit := find_visit(results, id)):
            raise InputError(f"{results.folder} has no visit {target!r}; `t3a results --format visits` lists them")
        return [*review(frames_of(results, visit), animals, results.model, new_species=new_species)]
    if re.fullmatch(r"e[0-9a-f]{19}", id):
        if not (event := find_event(results, id)):
            raise InputError(
                f"{results.folder} has no event {target!r}. Corrections and --gap cut events anew, so list them again "
                "with `t3a results --format events`, or give a visit's id."
            )
        frames = takewhile(lambda frame: frame.seq <= event.last.seq, results.frames(event.camera, event.first.seq))
        return [*review(frames, animals, results.model, new_species=new_species)]
    plain = len(animals) < 2 and not any(animals.values())
    return [Correction(_frame_id(results, target), next(iter(animals), None), None if plain else animals)]


def _warn_of_outvoted(results: "Results", ids: list[str]) -> None:
    from t3a.base.names import listing
    from t3a.store.visits import CameraVisits

    visits = cache(lambda camera: CameraVisits(results, camera))
    # Nothing is outvoted in a visit in which a label was changed, so a long one need not be read.
    frames = (frame for frame in map(results.frame, ids) if frame and frame.label == frame.model_label)
    found = (visit for frame in frames if (visit := visits(frame.camera).of(frame)) and frame.label in visit.outvoted)
    if names := {f"{visit.id} ({visit.label}, not {visit.outvoted[0]})": None for visit in found}:
        log.warning(
            "Confirming a frame changes no count, so these visits keep the label of most of their frames: %s. "
            "To change one, give its id and its label, with --also for a second species.",
            listing(names, len(names)),
        )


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
