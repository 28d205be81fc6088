"""`t3a upgrade`: move a results folder to another model."""

import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from t3a_cli.device_options import Device, DeviceOption
from t3a_cli.progress import show_progress
from t3a_cli.table import table

if TYPE_CHECKING:
    from t3a.engine.upgrading.reclassify import Reclassified
    from t3a.engine.upgrading.upgrade import Upgraded
    from t3a.model import Model

SHOWN = 12


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder; watch or serve may be running.")],
    new: Annotated[Path, typer.Argument(metavar="NEW_MODEL", help="A model folder. An earlier one is put back.")],
    again: Annotated[
        bool, typer.Option("--reclassify", help="Give earlier frames that nobody has reviewed its answer too.")
    ] = False,
    device: DeviceOption = Device.auto,
) -> None:
    """Go on with another model, keeping ids, corrections and earlier answers. The same command resumes."""
    from t3a.engine.observer import Observer
    from t3a.engine.pipeline import next_precision
    from t3a.engine.upgrading.reclassify import reclassify
    from t3a.engine.upgrading.upgrade import upgrade
    from t3a.model import Model
    from t3a.model.featurizer import Featurizer
    from t3a.store import Results

    model = Model.open(new)
    with Results.open(folder) as results:
        precision = next_precision(results, model)
    with Featurizer(model, device=device.value, precision=precision, threads=1) as featurizer:
        observer = Observer(model, featurizer)
        with show_progress() as progress:
            upgraded = upgrade(folder, model, observer, featurizer.precision, progress)
        print("\n".join(_of_upgrade(upgraded, folder, model)), flush=True)
        with show_progress() as progress:
            summary = reclassify(folder, model, observer, progress) if again else None
    if summary:
        print("\n".join(_of_reclassifying(summary)))


def _of_upgrade(done: "Upgraded", folder: Path, model: "Model") -> list[str]:
    from t3a.base.names import listing

    before = done.before
    if before.id == model.id:
        lines = [f"{folder} already uses the model {model.id}."]
    else:
        lines = [f"{folder} now uses the model {model.id}, in the place of {before.id}."]
        for word, one, other in (("New", model, before), ("Dropped", before, model)):
            if only := [name for name in one.classes if name not in other.classes]:
                lines.append(f"{word} classes: {listing(only, len(only), SHOWN)}.")
        lines.append(
            "The featurizer is the same, so cameras keep what they have learned."
            if done.same_featurizer
            else "The featurizer is another, so cameras start afresh, and relearn their reviews. "
            "What each had learned becomes a snapshot."
        )
    if done.unreachable:
        lines.append(
            f"Reviews that teach nothing, since their originals cannot be reached: {_counts(done.unreachable)}. "
            "They stay on record. Mount the cards, or use `t3a run` on their new folder, and repeat this command."
        )
    if done.classless:
        lines.append(f"Reviews that teach nothing, since the model lacks their class: {_counts(done.classless)}.")
    if done.snapshots:
        names = listing((f"{name} of {camera}" for camera, name in done.snapshots), len(done.snapshots), SHOWN)
        lines.append(f"Snapshots that cannot be restored with this featurizer: {names}.")
    if before.id != model.id:
        old = before.folder if before.folder and before.folder != str(model.folder) else "OLD_MODEL"
        lines.append(f"To go back: {shlex.join(['t3a', 'upgrade', str(folder), old])}")
    return lines


def _of_reclassifying(done: "Reclassified") -> list[str]:
    changes = Counter({labels: count for labels, count in done.answers.items() if labels[0] != labels[1]})
    lines = [
        f"Frames reclassified: {done.answers.total():,} ({done.from_pictures:,} from their originals). "
        f"Labels changed: {changes.total():,}. Reviewed frames are left as they are."
    ]
    if changes:
        rows = [[*labels, f"{count:,}"] for labels, count in changes.most_common(SHOWN)]
        others = changes.total() - sum(count for _, count in changes.most_common(SHOWN))
        lines.append(
            table([["was", "now", "frames"], *rows, *[["others", "", f"{others:,}"]] * bool(others)], right=(2,))
        )
    if done.unreachable:
        lines.append(f"Frames that keep their answer, for lack of features and originals: {_counts(done.unreachable)}.")
    return lines


def _counts(counts: Counter[str]) -> str:
    from t3a.base.names import listing

    return listing((f"{count:,} of {name}" for name, count in counts.most_common()), len(counts), SHOWN)
