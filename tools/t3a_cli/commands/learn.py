"""`t3a learn`: a new head from the reviews in results folders."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a.base.errors import InputError
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a.engine.learning import Outcome
    from t3a.engine.learning.judging import Comparison
    from t3a.model import Model

log = logging.getLogger(__name__)

FEW = 5  # visits of a new class


def command(
    folder: Annotated[Path, typer.Argument(metavar="MODEL", help="The model to start from. It is not changed.")],
    results: Annotated[list[Path], typer.Argument(metavar="RESULTS...", help="Results folders with reviews.")],
    out: Annotated[Path, typer.Option(metavar="NEW_MODEL", help="A new folder. Only another model is replaced.")],
    only_reviewed: Annotated[
        bool, typer.Option("--only-reviewed", help="Drop the classes that no review names, such as ImageNet's.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Write the new model even if it is worse.")] = False,
) -> None:
    """Refit a model's head to the reviews of all cameras. A new species becomes a class."""
    from t3a.engine.learning import learn
    from t3a.model import Model

    model = Model.open(folder)
    outcome = learn(model, results, out, force=force, only_reviewed=only_reviewed)
    _print(model, outcome)
    if outcome.model is None:
        raise InputError(
            f"The new model is worse: {outcome.worse}. Nothing was written. Look for wrong reviews, or review more; "
            "--force writes it all the same."
        )
    if outcome.worse:
        log.warning("The new model is worse: %s.", outcome.worse)
    if not outcome.model.tuning.calibrated:
        print("Too few visits could be left out to calibrate its confidences.")
    print(f"The new model is in {out}. Next: t3a upgrade RESULTS NEW_MODEL")


def _print(model: "Model", outcome: "Outcome") -> None:
    from t3a.base.names import listing

    earlier = outcome.visits - outcome.new_visits
    again = f"; the old model had learned {earlier:,} of those visits" if earlier else ""
    print(f"Reviewed frames: {outcome.frames:,}, in {outcome.visits:,} visits{again}.")
    for cause, count in outcome.unusable.items():
        print(f"Reviewed frames that could not be used, because {cause}: {count:,}.")
    added = [name for name in outcome.classes if name not in model.classes]
    dropped = [name for name in model.classes if name not in outcome.classes]
    for title, names in {"New classes": added, "Classes dropped": dropped}.items():
        if names:
            print(f"{title}: {listing(names, len(names), 12)}.")
    rows = [_row("reviewed visits", outcome.on_reviews)]
    rows += [_row(f"  {name}", comparison) for name, comparison in outcome.by_class.items()]
    taught = "taught_by" in model.manifest.provenance
    rows += [_row("model-labelled pictures" if taught else "source validation rows", outcome.on_source)]
    print("\n" + table([["right, when left out of the fit", "number", "old", "new"], *rows], right=(1, 2, 3)) + "\n")
    if not outcome.worse and outcome.on_reviews and outcome.on_reviews.gain < 0:
        print("The loss on reviewed visits is within chance.")
    if few := [name for name in added if outcome.examples[name] < FEW]:
        print(f"Expect little of a class with fewer than {FEW} visits: {listing(few, len(few), 12)}.")
    unreviewed = sum(not count for count in outcome.examples.values())
    if not outcome.on_source and unreviewed > len(outcome.classes) / 2 and added:
        print(f"Classes without a review: {unreviewed:,}. If they cannot occur, --only-reviewed drops them.")


def _row(title: str, comparison: "Comparison | None") -> list[str]:
    if comparison is None:
        return [title, "0", "-", "-"]
    return [title, f"{comparison.count:,}", f"{comparison.old:.1%}", f"{comparison.new:.1%}"]
