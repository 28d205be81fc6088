"""`t3a streams RESULTS clock`, `rename` and `remove`."""

import sys
from pathlib import Path

import typer

from t3a.base.durations import parse_shift, shift_text
from t3a.base.errors import InputError
from t3a.engine.cameras.commands import ShiftClock
from t3a.engine.cameras.rename_remove import Remove, Rename
from t3a.engine.cameras.submitting import submit, submit_alone
from t3a.store import Results
from t3a.store.admin import Choice, chosen_files, extent, shifts


def shift_clock(folder: Path, camera: str, offset: str, choice: Choice) -> None:
    seconds = parse_shift(offset)
    with Results.latest(folder) as results:
        files = chosen_files(results, camera := results.camera(camera).name, choice)
        future = () if choice.listed else ("clips",) if choice.clips else ("stills", "clips")
        named = files if choice.listed else None
        submit(folder, ShiftClock(camera, seconds, named, future))
        now = shifts(results, camera, files)
    for shift, frames in sorted(now.items()):
        by = f"{shift_text(shift)} from " if shift else ""
        print(f"Camera {camera}: {frames:,} frames are at {by}their recorded times.")
    if future and seconds:
        print(f"{'Clips' if choice.clips else 'Frames'} that are added later are shifted too. The offset 0 undoes it.")


def rename(folder: Path, old: str, new: str) -> None:
    merge = submit_alone(folder, Rename(old, new))
    if merge is None:
        print(f"Camera {old} is now {new}.")
        return
    print(
        f"Camera {old} is now part of {new}, which goes on with what {merge.learner} had learned, its snapshots, and "
        "the reviews of both." + f" {merge.doubles:,} files that both had now count once." * bool(merge.doubles)
    )


def remove(folder: Path, camera: str, choice: Choice, *, confirmed: bool) -> None:
    with Results.latest(folder) as results:
        files = chosen_files(results, camera := results.camera(camera).name, choice)
        lost = extent(results, camera, files)
        what = f"camera {camera}, what it has learned, and its" if files is None else f"from camera {camera}"
        print(
            f"This removes {what} {lost.frames:,} frames of {lost.files:,} files, with {lost.reviewed:,} reviews. "
            "It cannot be undone. The files themselves are not touched.",
            flush=True,
        )
        try:
            confirmed = confirmed or typer.confirm("Remove them?", err=not sys.stdout.isatty())
        except typer.Abort:
            confirmed = False
        if not confirmed:
            raise InputError("nothing was removed. To remove without being asked, add --yes.")
        submit_alone(folder, Remove(camera, files))
    print("Removed.")
    if (report := folder / "report.html").exists():  # written anew, it might show more than its maker chose to
        report.unlink()
        print(f"So was {report}, which may have held their pictures. `t3a report` writes a new one.")
