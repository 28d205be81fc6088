"""Writes a results folder's `predictions.csv` whole, and sets one that was edited aside."""

import csv
import logging
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from t3a.model.folder import checksum
from t3a.outputs.file_writer import drafting
from t3a.outputs.frames_csv import HEADER, write_frames
from t3a.store import Results
from t3a.store.database import DATABASE, PREDICTIONS

log = logging.getLogger(__name__)

CHECKSUMS = ".predictions.sha256"  # of the table as it was written, since the store may have changed by the next run
COARSEST_TIME = 2  # seconds, within which two changes of a file on FAT can have one date


def write_predictions(folder: Path) -> Path:
    """Bring the table up to date. That costs only a checksum if neither it nor the store has changed."""
    path, record = folder / PREDICTIONS, folder / CHECKSUMS
    ours = record.read_text("ascii", "replace").split() if record.is_file() else []
    stamp, changed = _stamp(folder)
    if path.is_file() and ours[-2:] == [checksum(path), stamp]:
        return path
    with Results.open(folder) as results, drafting(path) as draft:
        write_frames(results, draft)
        new, old = checksum(draft), checksum(path) if path.is_file() else None
        if old and old not in (new, *ours) and (ours or not _is_part_of(path, draft)):
            _set_aside(path, "has been edited" if ours else "may hold changes of yours")
            old = None
        # Both count as ours, in case the process is killed before the draft takes its place.
        lines = [old, new, stamp if time.time() - changed > COARSEST_TIME else None]
        with drafting(record) as checksums:
            checksums.write_text("".join(f"{line}\n" for line in lines if line), "ascii")
    return path


def _stamp(folder: Path) -> tuple[str, float]:
    """Return a word that changes with each commit and with the table's columns, and when the store last changed."""
    files = []
    for name in (DATABASE, f"{DATABASE}-wal"):
        with suppress(FileNotFoundError):
            if (status := (folder / name).stat()).st_size:
                files.append((status.st_mtime, status.st_size))
    return repr((len(HEADER), files)).replace(" ", ""), max(files, default=(0, 0))[0]


def _is_part_of(old: Path, new: Path) -> bool:
    """Whether each row of `old` begins a row of `new`, in order. That decides where no checksum is on record."""
    with (
        suppress(UnicodeDecodeError, csv.Error),
        old.open(encoding="utf-8-sig", newline="") as then,
        new.open(encoding="utf-8", newline="") as now,
    ):
        rows = csv.reader(now)
        return all(any(row[: len(cells)] == cells for row in rows) for cells in csv.reader(then))
    return False


def _set_aside(path: Path, reason: str) -> None:
    places = (path.with_stem(f"{path.stem}.edited{f'-{number}' if number > 1 else ''}") for number in count(1))
    place = path.rename(next(place for place in places if not place.exists()))
    log.warning(
        "%s %s, so it is now %s. `t3a correct %s %s` records its labels, if that is still to do.",
        *(path, reason, place.name, path.parent, place),
    )
