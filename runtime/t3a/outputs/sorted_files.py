"""Copies of the files, or links to them, in a folder for each label. Nothing there is ever replaced or removed."""

import logging
import os
from collections import Counter
from pathlib import Path

from t3a.errors import InputError, StoreError
from t3a.media.identity import holds
from t3a.outputs.safe_paths import beneath_camera, check_folder, copy, original_of, safe_name
from t3a.outputs.sightings import by_file, telling_frame
from t3a.progress import Progress, silent
from t3a.store import Results, summaries
from t3a.store.places import marked
from t3a.store.records import FileRecord

logger = logging.getLogger(__name__)

REMARKS = {
    "gone": "Left out files that are no longer where they were classified (%s, such as %s). "
    "Mount the card, or use `t3a run` on their new folder, and run this again.",
    "failed": "Left out files that could not be classified (%s, such as %s).",
    "stale": "Corrected files also lie under their earlier label (%s, such as %s). "
    "Nothing is ever removed; a new folder gives a clean sorting.",
}


def write_sorted(
    results: Results, folder: Path, *, links: bool = False, camera: str | None = None, progress: Progress = silent
) -> Counter[str]:
    """Count the files that were "new", "there" already, "gone", "failed" or "stale". Running again adds the rest."""
    check_folder(folder, results)
    folder = folder.resolve()
    total = summaries.count_files(results, camera)
    counts: Counter[str] = Counter()
    examples: dict[str, object] = {}

    def note(outcome: str, example: object) -> None:
        counts[outcome] += 1
        examples.setdefault(outcome, example)

    for done, (file, frames) in enumerate(by_file(results, camera)):
        progress("sorting", done, total)
        frame = telling_frame(frames, results.model)
        if frame.label is None:
            note("failed", file.path)
            continue
        paths = _choices(folder, frame.label, file)
        if any(holds(path, file) for path in paths):
            note("there", file.path)
        elif original := original_of(frame):
            _add(original, paths, folder, links)
            note("new", file.path)
        else:
            note("gone", frame.original)
        for earlier in {one.model_label or "" for one in frames if one.correction} - {frame.label}:
            for path in _choices(folder, earlier, file):
                if holds(path, file):
                    note("stale", path)
    for outcome, remark in REMARKS.items():
        if counts[outcome]:
            logger.warning(remark, f"{counts[outcome]:,}", examples[outcome])
    if counts["gone"] and not counts["new"] + counts["there"]:
        raise InputError("none of the files is where it was classified, so nothing was sorted")
    return counts


def _choices(folder: Path, label: str, file: FileRecord) -> tuple[Path, Path]:
    path = folder / safe_name(label) / beneath_camera(file)
    return path, path.with_name(marked(path.name, file.id))


def _add(original: Path, paths: tuple[Path, Path], folder: Path, links: bool) -> None:
    path = next((path for path in paths if not os.path.lexists(path)), None)
    if path is None:
        raise InputError(f"{paths[1]} holds another file, and is not overwritten. Sort into a new folder.")
    if not path.parent.resolve().is_relative_to(folder):
        raise InputError(f"{path.parent} leads out of {folder} by a link. Remove the link, or sort into a new folder.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if links:
            path.symlink_to(original)
        else:
            copy(original, path)
    except OSError as error:
        fix = (
            "Links need Developer Mode on Windows, and a disk that is not FAT; `--format copies` needs neither."
            if links
            else "Check the card and the room on the disk; the same command goes on from here."
        )
        raise StoreError(f"cannot make {path}: {error.strerror or error}. {fix}") from error
