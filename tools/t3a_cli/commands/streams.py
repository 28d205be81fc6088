"""`t3a streams`: see and control how each camera has adapted."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from t3a_cli.commands.run import Adjuster
from t3a_cli.table import table

QUEUED = "The process that is writing these results has not answered yet. The change is queued, and will be applied."
UNMEASURED = (
    "A camera's accuracy shows once some of its visits, drawn at random, are reviewed: {} more.\n"
    "`t3a serve` offers them, and so does `t3a results RESULTS --format visits --order random --camera NAME`."
)
SHOWN_CLASSES = 12
SETTINGS = {"ignore_unknown_options": True}  # or the offset -1h would be one


class Action(str, Enum):
    freeze = "freeze"
    unfreeze = "unfreeze"
    reset = "reset"
    save = "save"
    restore = "restore"
    export = "export"
    import_ = "import"
    accept = "accept"
    clock = "clock"
    rename = "rename"
    remove = "remove"


VALUES = {Action.save: "SNAPSHOT", Action.restore: "SNAPSHOT", Action.clock: "OFFSET", Action.rename: "NAME"}
VALUES |= dict.fromkeys((Action.export, Action.import_), "FILE")
DONE = {
    Action.freeze: "is frozen: it no longer learns from its frames.",
    Action.unfreeze: "learns from its frames again.",
    Action.reset: "starts afresh. Its predictions, reviews and snapshots are kept.",
    Action.save: "is saved as the snapshot {}, inside the results folder.",
    Action.accept: "has no fault now, and its view is learned anew.",
    Action.restore: "is back at the snapshot {}.",
}


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    action: Annotated[Action | None, typer.Argument(metavar="[ACTION]", help=" | ".join(Action))] = None,
    camera: Annotated[str | None, typer.Argument(metavar="[CAMERA]", help="The camera to act on.")] = None,
    values: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[VALUE]...",
            help="A snapshot, a camera's file, an offset such as -1h30m, a new name, or files to remove.",
        ),
    ] = None,
    first: Annotated[
        str | None, typer.Option("--from", metavar="FILE", help="With clock or remove: the first file.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", metavar="FILE", help="With clock or remove: the last file.")
    ] = None,
    clips: Annotated[bool, typer.Option("--clips", help="With clock or remove: the clips alone.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="With remove: do not ask.")] = False,
    adjuster: Annotated[Adjuster | None, typer.Option(help="With reset: change to this adjuster.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="List as JSON.")] = False,
) -> None:
    """List cameras, control how one adapts, move it to another folder, mend its clock, or rename or remove it."""
    values = values or []
    if unknown := [word for word in (str(folder), camera or "", *values) if re.match("--[a-z]", word)]:
        raise typer.BadParameter(f"there is no option {unknown[0]}")
    if (first or last or clips) and action not in (Action.clock, Action.remove):
        raise typer.BadParameter("they go with clock and remove", param_hint="--from, --to and --clips")
    if adjuster and action is not Action.reset:
        raise typer.BadParameter("it goes with reset", param_hint="--adjuster")
    if action is None:
        cameras = _cameras(folder)
        print(json.dumps(cameras, indent=2) if as_json else _as_text(cameras) + _accuracies(cameras) + _faults(folder))
        return
    if camera is None or (action is not Action.remove and len(values) != (action in VALUES)):
        raise typer.BadParameter(
            f"expected: t3a streams RESULTS {action.value} CAMERA {VALUES.get(action, '')}".strip()
        )

    from t3a.store.admin import Choice
    from t3a_cli import mending, moving

    with unless_queued():
        if action is Action.export:
            moving.export(folder, camera, Path(values[0]))
        elif action is Action.import_:
            moving.take(folder, camera, Path(values[0]))
        elif action is Action.rename:
            mending.rename(folder, camera, values[0])
        elif action is Action.remove:
            mending.remove(folder, camera, Choice(values, first, last, clips), confirmed=yes)
        elif action is Action.clock:
            mending.shift_clock(folder, camera, values[0], Choice((), first, last, clips))
        else:
            _control(folder, action, camera, adjuster.value if adjuster else next(iter(values), ""))


@contextmanager
def unless_queued() -> Iterator[None]:
    from t3a.engine.cameras.submitting import QueuedError

    try:
        yield
    except QueuedError:
        print(QUEUED)


def _control(folder: Path, action: Action, camera: str, value: str) -> None:
    from t3a.engine.cameras import commands, submit

    command = {
        Action.freeze: commands.Freeze(camera),
        Action.unfreeze: commands.Freeze(camera, False),
        Action.reset: commands.Reset(camera, value or None),
        Action.save: commands.Save(camera, value),
        Action.restore: commands.Restore(camera, value),
        Action.accept: commands.Accept(camera),
    }[action]
    submit(folder, command)
    print(f"Camera {camera} {DONE[action].format(value)}")
    if action is Action.save and re.search(r"[/\\]|\.[A-Za-z]\w*$", value):
        instead = shlex.join(["t3a", "streams", str(folder), "export", camera, value])
        print(f"warning: no file {value} was written. To write one: {instead}", file=sys.stderr)


def _cameras(folder: Path) -> list[dict[str, Any]]:
    from t3a.outputs.accuracy import accuracy_of, reviews_needed
    from t3a.store import Results
    from t3a.store.adjuster_state import snapshots
    from t3a.store.faults import faults_of

    with Results.open(folder) as results:
        return [
            {
                "camera": camera.name,
                "adjuster": camera.adjuster,
                "frozen": camera.frozen,
                "frames": camera.seen,
                "changed": camera.changed,
                "drift": camera.drift,
                "max_supports": camera.max_supports,
                "supports": dict(zip(results.model.classes, camera.supports, strict=True)),
                "snapshots": list(snapshots(results, camera.name)),
                "faults": [fault.as_json() for fault in faults_of(results, camera.name)],
                "accuracy": found.as_json() if (found := accuracy_of(results, camera.name)) else None,
                "reviews_needed": 0 if found else reviews_needed(results, camera.name),
            }
            for camera in results.cameras()
        ]


def _as_text(cameras: list[dict[str, Any]]) -> str:
    from t3a.base.names import listing

    rows = [["camera", "adjuster", "frames", "changed", "drift", "supports", "snapshots"]]
    for camera in cameras:
        supports = [f"{name} {count}" for name, count in camera["supports"].items() if count]
        rows.append(
            [
                camera["camera"],
                camera["adjuster"] + " (frozen)" * camera["frozen"],
                f"{camera['frames']:,}",
                f"{camera['changed'] / max(camera['frames'], 1):.1%}",
                f"{camera['drift']:.2f}",
                listing(supports, len(supports), SHOWN_CLASSES) or "-",
                ", ".join(camera["snapshots"]) or "-",
            ]
        )
    return table(rows, right=(2, 3, 4))


def _accuracies(cameras: list[dict[str, Any]]) -> str:
    def share(found: dict[str, float]) -> str:
        return "{estimate:.0%} ({low:.0%} to {high:.0%})".format(**found)

    rows = [["camera", "accuracy (90% interval)", "without adaptation", "mended", "spoiled", "sample"]]
    for camera in cameras:
        if found := camera["accuracy"]:
            sample = "{sample:,} of {visits:,} visits".format(**found) + f" up to {found['until']}" * bool(
                found["until"]
            )
            shares = share(found["adapted"]), share(found["plain"])
            rows.append([camera["camera"], *shares, str(found["mended"]), str(found["spoiled"]), sample])
    text = f"\n\n{table(rows, right=(3, 4))}" if rows[1:] else ""
    needs = [f"{one['camera']} needs {one['reviews_needed']}" for one in cameras if one["reviews_needed"]]
    return text + (f"\n\n{UNMEASURED.format(', '.join(needs))}" if needs else "")


def _faults(folder: Path) -> str:
    """Return a line for each camera that has had any, the lasting ones first and then the latest."""
    from t3a.base.names import listing
    from t3a.store import Results
    from t3a.store.faults import faults_of

    text = ""
    with Results.open(folder) as results:
        for camera in results.cameras():
            if found := sorted(faults_of(results, camera.name), key=lambda fault: not fault.until):
                text += f"\nCamera {camera.name}: {listing(reversed(found), len(found))}."
    return text and f"\n{text}"
