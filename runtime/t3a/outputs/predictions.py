"""Keeps a results folder's `predictions.csv` current, and never overwrites one that was edited.

A file is ours if its checksum is on record. Failing that, as in a folder from version 0.1 or one that was copied
without its hidden files, it is ours if the store could have given every row of it.
"""

import csv
import json
import logging
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from t3a.base.errors import StoreError
from t3a.model.folder import checksum
from t3a.outputs.file_writer import cell_text, drafting
from t3a.outputs.frames_csv import HEADER, frame_rows
from t3a.outputs.table_parts import versions_of, write_parts
from t3a.store import Results

logger = logging.getLogger(__name__)

PREDICTIONS = "predictions.csv"
STAND_IN = "predictions.current{}.csv"
CHECKSUMS = ".predictions.sha256"
NOTES = ".predictions.notes"  # only to save time: where each camera's rows lie, and which file was last judged
FIRST_COLUMNS = 17  # those of version 0.1


class _EditedMeanwhile(Exception):
    pass


def write_predictions(results: Results) -> Path:
    """Write the frames CSV as `predictions.csv` or, while that holds edits, as `predictions.current.csv`."""
    record_unedited(results)
    folder = results.folder
    for name in chain([PREDICTIONS, STAND_IN.format("")], (STAND_IN.format(f"-{number}") for number in count(2))):
        path = folder / name
        with suppress(_EditedMeanwhile):
            digest = checksum(path) if path.is_file() else None
            if digest is None or digest in _recorded(folder) or _is_from(results, path):
                _write(results, path, digest)
                break
    for other in tables_in(folder):
        if other != path and checksum(other) in _recorded(folder):  # it stood in for an edited one, and is now stale
            with suppress(OSError):
                other.unlink()
    if name != PREDICTIONS:
        edited = folder / PREDICTIONS
        logger.warning(
            "%s has been edited, so it is left as it is, and the current table is %s. `t3a correct %s %s` records its "
            "labels, if that is still to do. Once you have renamed or deleted it, it is written again.",
            *(edited, name, folder, edited),
        )
    return path


def record_unedited(results: Results) -> None:
    """Call this before the store changes, after which it could no longer vouch for a file without a checksum."""
    path = results.folder / PREDICTIONS
    if path.is_file() and _notes(path.parent).get("judged") != (states := _states(path.parent)):
        if (digest := checksum(path)) not in _recorded(path.parent) and _is_from(results, path):
            _record(path.parent, digest)
            states = _states(path.parent)
        _note(path.parent, judged=states)


def is_edited(results: Results, path: Path) -> bool:
    return path.is_file() and checksum(path) not in _recorded(results.folder) and not _is_from(results, path)


def tables_in(folder: Path) -> list[Path]:
    """Return `predictions.csv` and the files that stand in for it."""
    return [path for path in (folder / PREDICTIONS, *folder.glob(STAND_IN.format("*"))) if path.is_file()]


def _write(results: Results, path: Path, digest: str | None) -> None:
    """`digest` is the checksum of the file that is there."""
    versions, folder = versions_of(results), path.parent
    old = _notes(folder).get("parts", {}).get(digest, {})
    if old and list(old) == list(versions.values()) and digest in _recorded(folder):
        return
    with drafting(path) as draft:
        parts = write_parts(results, versions, draft, path, old)
        _record(folder, digest := checksum(draft))  # first, so that after a kill the old file and the new are known
        if is_edited(results, path):
            raise _EditedMeanwhile
    _note(folder, parts={digest: parts}, judged=_states(folder))


def _states(folder: Path) -> list[list[int]]:
    found = [path.stat() for path in (folder / PREDICTIONS, folder / CHECKSUMS) if path.is_file()]
    return [[one.st_size, one.st_mtime_ns, one.st_ctime_ns] for one in found]


def _notes(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError):
        digest, _, text = (folder / NOTES).read_bytes().partition(b"\n")
        if int(digest) == zlib.crc32(text):
            return json.loads(text)
    return {}


def _note(folder: Path, **news: object) -> None:
    text = json.dumps(_notes(folder) | news).encode()
    with suppress(StoreError), drafting(folder / NOTES) as draft:
        draft.write_bytes(b"%d\n%b" % (zlib.crc32(text), text))


def _recorded(folder: Path) -> set[str]:
    path = folder / CHECKSUMS
    return set(path.read_text("ascii", "replace").split()) if path.is_file() else set()


def _record(folder: Path, digest: str) -> None:
    digests = {digest, *_recorded(folder).intersection(map(checksum, tables_in(folder)))}
    with drafting(folder / CHECKSUMS) as draft:
        draft.write_text("".join(f"{one}\n" for one in sorted(digests)), "ascii")


def _is_from(results: Results, path: Path) -> bool:
    """Whether the file has each camera's first rows, in order. Corrections may have been added since.

    Where no checksum was ever recorded, so may frames; otherwise rows that are missing were deleted by the user.
    """
    with suppress(UnicodeDecodeError, csv.Error), path.open(encoding="utf-8-sig", newline="") as file:
        lines = csv.reader(file)
        header = tuple(next(lines, HEADER))
        if header != HEADER[: max(len(header), FIRST_COLUMNS)]:
            return False
        stored, rows = _texts(results), 0
        for cells in lines:
            now = next(stored, None)
            while now and cells[:1] != [now["camera"]]:
                now = next(stored, None)
            if now is None or len(cells) != len(header) or not _was(dict(zip(header, cells, strict=True)), now):
                return False
            rows += 1
        return rows in (0, results.count()) or not _recorded(results.folder)
    return False


def _texts(results: Results) -> Iterator[dict[str, str]]:
    return (dict(zip(HEADER, map(cell_text, row), strict=True)) for row in frame_rows(results))


def _was(then: dict[str, str], now: dict[str, str]) -> bool:
    if (then["reviewed"], now["reviewed"]) == ("false", "true"):
        now = now | {"label": now["model_label"], "confidence": now["model_confidence"], "reviewed": "false"}
        now |= {name: then[name] for name in ("uncertain", "count", "animals") if name in then}
    now |= {name: then[name] for name in ("visit", "visit_label") if name in then}  # other frames change these
    return then.items() <= now.items()
