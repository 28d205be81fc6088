"""`t3a correct`: a reviewer's labels, for a frame or a visit, from a table, or from the files' keywords."""

import re
import sys
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a.base.errors import InputError
from t3a_cli.commands.labels import UNSTATED
from t3a_cli.commands.streams import unless_queued
from t3a_cli.loading import loading

if TYPE_CHECKING:
    from t3a.store import Results


class Kind(str, Enum):
    animal = "animal"
    person = "person"
    vehicle = "vehicle"
    empty = "empty"


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    target: Annotated[
        str,
        typer.Argument(
            metavar="ID|CSV|FOLDER",
            help="The id of a frame or a visit; a file; a table of labels; or a folder of photos with keywords.",
        ),
    ],
    label: Annotated[str | None, typer.Argument(metavar="[LABEL]", help="What it shows.")] = None,
    count: Annotated[int | None, typer.Option(metavar="N", min=1, help="How many of them there are.")] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="LABEL[=N]", help="A further species, and its count. May be repeated.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="Who says so, for the log of reviews.")] = None,
    sex: Annotated[str | None, typer.Option(metavar="female|male", help="Of LABEL.")] = None,
    life_stage: Annotated[str | None, typer.Option(metavar="adult|subadult|juvenile", help="Of LABEL.")] = None,
    behavior: Annotated[
        str | None, typer.Option("--behavior", "--behaviour", metavar="TEXT", help="What it does, such as grazing.")
    ] = None,
    comment: Annotated[str | None, typer.Option(metavar="TEXT", help="A note. An empty one takes it back.")] = None,
    withdraw: Annotated[bool, typer.Option("--withdraw", help="Take back its review.")] = False,
    new_species: Annotated[
        bool, typer.Option("--new-species", help="Record labels that the model lacks, for retraining.")
    ] = False,
    kind: Annotated[
        Kind | None, typer.Option(case_sensitive=False, help="What the new labels are. Without it, they are withheld.")
    ] = None,
    label_column: Annotated[str | None, typer.Option(metavar="HEADER", help="The CSV's column of labels.")] = None,
    relative_to: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="The folder that the CSV's paths start from.")
    ] = None,
    overrule: Annotated[
        bool, typer.Option("--overrule", help="Let a table or keywords replace reviews that may be later.")
    ] = False,
) -> None:
    """Correct or confirm labels. Each teaches its camera from then on; the model's own answer stays on record."""
    one_frame = withdraw or label is not None
    if (withdraw and label is not None) or not (one_frame or Path(target).exists() or "." in target):
        raise typer.BadParameter("give a frame and its label, a frame and --withdraw, a table, or a folder")
    if label is None and (count or also or {sex, life_stage, behavior, comment} != {None}):
        raise typer.BadParameter("--count, --also, --sex, --life-stage, --behavior and --comment go with a label")
    new_species = new_species or kind is not None
    animals = {} if label is None else {label: count, **dict(map(_counted, also or ()))}

    with loading():
        from t3a.domain.reviews import NewReview, details_of
        from t3a.engine.cameras import submit
        from t3a.engine.cameras.commands import AddReviews
        from t3a.store import Results

    with Results.latest(folder) as results:
        if one_frame:
            reviews = [
                NewReview(_id_of(results, target), animals, details=details_of(sex, life_stage, behavior, comment))
            ]
        elif Path(target).is_dir():
            from t3a.outputs.keywords import read_keywords

            reviews = read_keywords(results, Path(target), relative_to, new_species=new_species, overrule=overrule)
        else:
            from t3a.outputs.corrections_csv import read_corrections

            reviews = read_corrections(
                results,
                Path(target),
                label_column=label_column,
                relative_to=relative_to,
                new_species=new_species,
                overrule=overrule,
            )
        typed = dict.fromkeys(name for one in reviews for name in one.animals if new_species and not kind)
        unstated = [name for name in typed if not _kind_of(results, name)]
    if len(unstated) == 1 and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        kind = typer.prompt(f"What kind of label is {unstated.pop()!r}?", type=Kind)
    with unless_queued():
        submit(
            folder,
            AddReviews(
                [replace(one, by=one.by or by) for one in reviews], new_species, kind=kind.value if kind else None
            ),
        )
        withdrawn = sum(not one.animals for one in reviews)
        print(f"Recorded {len(reviews) - withdrawn:,} and withdrew {withdrawn:,} reviews.")
    if unstated:
        print(UNSTATED.format(", ".join(unstated), folder), file=sys.stderr)


def _kind_of(results: "Results", typed: str) -> str | None:
    from t3a.domain.records import role_by_name

    label = results.model.find(typed)
    return results.model.kind_of(label) if label else role_by_name(typed)


def _counted(text: str) -> tuple[str, int | None]:
    found = re.fullmatch(r"(.+)=(\d{1,9})", text)
    return (found[1], int(found[2])) if found else (text, None)


def _id_of(results: "Results", target: str) -> str:
    from t3a.data.listed_paths import forward
    from t3a.media.paths import storable
    from t3a.store.summaries import frames_at_path
    from t3a.store.visits import VISIT_ID

    if results.frame(id := target.strip().lower()) or VISIT_ID.fullmatch(id):
        return id
    ids = frames_at_path(results, storable(target), 2) or frames_at_path(results, storable(forward(target)), 2)
    if len(ids) > 1:
        raise InputError(
            f"{target} names several frames, of a clip or of several cards; give an id from the frames CSV"
        )
    return ids[0] if ids else storable(target)
