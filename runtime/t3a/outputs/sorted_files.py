"""Copies of the files, or links to them, in the folder of their visit's label. Nothing is ever replaced or removed."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from t3a.base.errors import InputError, StoreError
from t3a.base.progress import Progress, silent
from t3a.domain.records import FileRecord, FrameRecord
from t3a.media.identity import holds
from t3a.outputs.safe_paths import beneath_camera, check_folder, copy, safe_name
from t3a.outputs.sightings import blank_threshold, by_file, camera_names
from t3a.store import Results, summaries
from t3a.store.export_paths import marked
from t3a.store.originals import original_of
from t3a.store.visits import CameraVisits

logger = logging.getLogger(__name__)

DOUBTFUL = "doubtful"
REMARKS = {
    "gone": "Left out files that are no longer where they were classified (%s, such as %s). "
    "Mount the card, or use `t3a run` on their new folder, and run this again.",
    "failed": "Left out files that could not be classified (%s, such as %s).",
    "stale": "Some files also lie under their earlier label (%s, such as %s). "
    "Nothing is ever removed; a new folder gives a clean sorting.",
}


def write_sorted(
    results: Results,
    folder: Path,
    *,
    links: bool = False,
    camera: str | None = None,
    gap: float | None = None,
    empty_above: float | None = None,
    progress: Progress = silent,
) -> Counter[str]:
    """Count the files that were "new", "there" already, "gone", "failed" or "stale". Running again adds the rest.

    Of the first two, it also counts those that are "empty" and "doubtful".
    """
    check_folder(folder, results)
    folder = folder.resolve()
    total, done = summaries.count_files(results, camera), 0
    folders = [path for path in folder.glob("*") if path.is_dir()]  # from an earlier sorting
    counts: Counter[str] = Counter()
    examples: dict[str, object] = {}

    def note(outcome: str, example: object) -> None:
        counts[outcome] += 1
        examples.setdefault(outcome, example)

    for name in camera_names(results, camera):
        visits = CameraVisits(results, name, gap)
        for file, frames in by_file(results, name):
            progress("sorting", done := done + 1, total)
            if frames[0].label is None:
                note("failed", file.path)
                continue
            labels, kind = _place(results, visits, frames, empty_above)
            homes = [folder / safe_name(label) for label in labels]
            missing = [home for home in homes if not any(holds(path, file) for path in _choices(home, file))]
            if missing and not (original := original_of(frames[0])):
                note("gone", frames[0].original)
                continue
            for home in missing:
                assert original
                _add(original, _choices(home, file), folder, links)
            counts.update(["new" if missing else "there", *([kind] if kind else [])])
            for path in (path for home in folders if home not in homes for path in _choices(home, file)):
                if holds(path, file):
                    note("stale", path)
    for outcome, remark in REMARKS.items():
        if counts[outcome]:
            logger.warning(remark, f"{counts[outcome]:,}", examples[outcome])
    if counts["gone"] and not counts["new"] + counts["there"]:
        raise InputError("none of the files is where it was classified, so nothing was sorted")
    return counts


def _place(
    results: Results, visits: CameraVisits, frames: Sequence[FrameRecord], above: float | None
) -> tuple[list[str], str | None]:
    """Return the folders of one file's frames and, if nothing was seen, whether it is "empty" or "doubtful"."""
    around = list({visit.id: visit for frame in frames if (visit := visits.of(frame))}.values())
    labels = (label for visit in around for label in visit.labels)
    if seen := sorted({label for label in labels if results.model.role_of(label) != "empty"}):
        return seen, None
    threshold = blank_threshold(results, frames[0]) if above is None else above
    if all(visit.reviewed or visit.emptiness > threshold for visit in around) and not _partial(frames[0]):
        return [around[0].label], "empty"
    return [DOUBTFUL], "doubtful"


def _partial(frame: FrameRecord) -> bool:
    """The part of a clip that could not be read may hold anything."""
    return frame.file is not None and frame.file.partial and not frame.correction


def _choices(home: Path, file: FileRecord) -> tuple[Path, Path]:
    path = home / beneath_camera(file)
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
