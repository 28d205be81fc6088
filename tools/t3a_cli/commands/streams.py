"""`t3a streams`: see and control how each camera has adapted."""

import json
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from t3a_cli.commands.run import Adjuster
from t3a_cli.table import table

QUEUED = "The process that is writing these results has not answered yet. The change is queued, and will be applied."
SHOWN_CLASSES = 12


class Action(str, Enum):
    freeze = "freeze"
    unfreeze = "unfreeze"
    reset = "reset"
    save = "save"
    restore = "restore"


DONE = {
    Action.freeze: "is frozen: it no longer learns from its frames.",
    Action.unfreeze: "learns from its frames again.",
    Action.reset: "starts afresh. Its predictions, corrections and snapshots are kept.",
    Action.save: "is saved as the snapshot {}.",
    Action.restore: "is back at the snapshot {}.",
}


def command(
    folder: Annotated[Path, typer.Argument(metavar="RESULTS", help="A results folder.")],
    action: Annotated[Action | None, typer.Argument(metavar="[ACTION]", help=" | ".join(Action))] = None,
    camera: Annotated[str | None, typer.Argument(metavar="[CAMERA]", help="The camera to act on.")] = None,
    snapshot: Annotated[str | None, typer.Argument(metavar="[SNAPSHOT]", help="The name to save or restore.")] = None,
    adjuster: Annotated[Adjuster | None, typer.Option(help="With reset: change to this adjuster.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="List as JSON.")] = False,
) -> None:
    """List cameras, or freeze, unfreeze, reset, save or restore one. Works while `run` or `watch` does."""
    if adjuster and action is not Action.reset:
        raise typer.BadParameter("it goes with reset", param_hint="--adjuster")
    if action is None:
        cameras = _cameras(folder)
        print(json.dumps(cameras, indent=2) if as_json else _as_text(cameras))
        return
    named = action in (Action.save, Action.restore)
    if camera is None or named != (snapshot is not None):
        raise typer.BadParameter(f"expected: t3a streams RESULTS {action.value} CAMERA{' SNAPSHOT' * named}")

    from t3a.cameras import Command, submit

    applied = submit(folder, Command(action.value, camera, adjuster.value if adjuster else snapshot))
    print(f"Camera {camera} {DONE[action].format(snapshot)}" if applied else QUEUED)


def _cameras(folder: Path) -> list[dict[str, Any]]:
    from t3a.store import Results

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
                "snapshots": list(results.snapshots(camera.name)),
            }
            for camera in results.cameras()
        ]


def _as_text(cameras: list[dict[str, Any]]) -> str:
    from t3a.text.names import listing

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
