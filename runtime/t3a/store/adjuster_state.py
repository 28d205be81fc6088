"""Named arrays, saved bit for bit in blocks, so that a commit writes only the blocks that changed."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from t3a.adjusters import Adjuster, make_adjuster
from t3a.base.errors import StoreError
from t3a.domain.records import CameraRecord
from t3a.store import database
from t3a.store.reader import Reader

BLOCK = 4000  # bytes: one block fills one of SQLite's pages
IN_USE = ""  # the snapshot name of a camera's own state
# Nine tenths of a state. A row is replaced only together with its stamp, so no copy is needed to tell which were.
ROWS, STAMPS = "support_rows", "support_arrivals"

Arrays = Mapping[str, np.ndarray]


class Saved(NamedTuple):
    """What must be remembered of a stored state, to find what has changed in it."""

    contents: dict[str, bytes]  # of all arrays but ROWS
    sums: dict[str, list[int]]  # the CRC-32 of each block
    size: int  # bytes of memory that the arrays and `contents` take together


class Changes(NamedTuple):
    """It shares no memory with the arrays that it was made from."""

    layout: str
    blocks: list[tuple[str, int, bytes]]
    cuts: list[tuple[str, int]] | None  # the arrays that shrank, with their blocks' number; None if all is written
    saved: Saved  # once it is written


class State(dict[str, np.ndarray]):
    """Read-only arrays, as they were loaded."""

    saved: Saved


def changes_of(arrays: Arrays, saved: Saved | None) -> Changes:
    """`saved` describes what the store holds now, or is None to write it all."""
    before = saved if saved and saved.sums.keys() <= arrays.keys() else Saved({}, {}, 0)
    now = Saved({name: array.tobytes() for name, array in arrays.items() if name != ROWS}, {}, _size(arrays))
    blocks, cuts = [], []
    for name, array in arrays.items():
        new, old, sums = now.contents.get(name), before.contents.get(name, b""), before.sums.get(name, [])
        if new != old and new and len(new) <= BLOCK and len(sums) == 1:  # as most are
            blocks.append((name, 0, new))
            sums = [zlib.crc32(new)]
        elif new != old:
            size = -(-array.nbytes // BLOCK)
            cuts += [(name, size)] * (size < len(sums))
            sums = sums[:size] + [0] * (size - len(sums))
            changed = _replaced(arrays, before) if new is None else _differing(new, old)
            for number, block in changed:
                blocks.append((name, number, block))
                sums[number] = zlib.crc32(block)
        now.sums[name] = sums
    layout = _layout(tuple((name, array.dtype, array.shape) for name, array in arrays.items()))
    return Changes(layout, blocks, cuts if before is saved else None, now)


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes * (1 + (name != ROWS)) for name, array in arrays.items())


@lru_cache(64)
def _layout(arrays: tuple[tuple[str, np.dtype, tuple[int, ...]], ...]) -> str:
    return json.dumps({name: (dtype.str, shape) for name, dtype, shape in arrays})


def _differing(new: bytes, old: bytes) -> Iterable[tuple[int, bytes]]:
    for number, start in enumerate(range(0, len(new), BLOCK)):
        if (block := new[start : start + BLOCK]) != old[start : start + BLOCK]:
            yield number, block


def _replaced(arrays: Arrays, before: Saved) -> Iterable[tuple[int, bytes]]:
    rows, stamps = arrays[ROWS], arrays[STAMPS]
    old, content = np.frombuffer(before.contents.get(STAMPS, b""), stamps.dtype), rows.reshape(-1).view(np.uint8)
    kept = len(old) if len(old) <= len(stamps) else 0
    size = len(content) // max(len(rows), 1)
    replaced = [*np.flatnonzero(stamps[:kept] != old[:kept]).tolist(), *range(kept, len(rows))]
    for number in sorted({n for at in replaced for n in range(at * size // BLOCK, -(-(at + 1) * size // BLOCK))}):
        yield number, content[number * BLOCK : (number + 1) * BLOCK].tobytes()


def save_state(connection: sqlite3.Connection, camera: int, changes: Changes, snapshot: str = IN_USE) -> None:
    connection.execute(
        "INSERT INTO states (camera, snapshot, layout, checksum) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (camera, snapshot) DO UPDATE SET layout = excluded.layout, checksum = excluded.checksum",
        (camera, snapshot, changes.layout, _checksum(changes.layout, changes.saved)),
    )
    (key,) = connection.execute(
        "SELECT key FROM states WHERE camera = ? AND snapshot = ?", (camera, snapshot)
    ).fetchone()
    if changes.cuts is None:
        connection.execute("DELETE FROM blocks WHERE state = ?", (key,))
    for cut in changes.cuts or ():
        connection.execute("DELETE FROM blocks WHERE state = ? AND array = ? AND number >= ?", (key, *cut))
    otherwise = "ON CONFLICT (state, array, number) DO UPDATE SET data = excluded.data"
    database.insert(connection, "blocks", [(key, *block) for block in changes.blocks], otherwise)


def _checksum(layout: str, saved: Saved) -> int:
    """It is made from those of the blocks, so that it costs nothing for a block that has not changed."""
    sums = np.array([one for sums in saved.sums.values() for one in sums], "<u4")
    return zlib.crc32(sums.tobytes(), zlib.crc32(layout.encode()))


def load_state(connection: sqlite3.Connection, camera: int, snapshot: str = IN_USE) -> State:
    """Raises ValueError if the arrays are not all there, as they were saved."""
    row = connection.execute(
        "SELECT key, layout, checksum FROM states WHERE camera = ? AND snapshot = ?", (camera, snapshot)
    ).fetchone()
    if row is None:
        raise ValueError("it is missing")
    blocks = defaultdict(list)
    for name, data in connection.execute(
        "SELECT array, data FROM blocks WHERE state = ? ORDER BY array, number", row[:1]
    ):
        blocks[name].append(data)
    state, contents, sums = State(), {}, {}
    for name, (dtype, shape) in json.loads(row[1]).items():
        contents[name], sums[name] = b"".join(blocks[name]), list(map(zlib.crc32, blocks[name]))
        state[name] = np.frombuffer(contents[name], dtype).reshape(shape)
    contents.pop(ROWS, None)
    state.saved = Saved(contents, sums, _size(state))
    if row[2] not in (None, _checksum(row[1], state.saved)):
        raise ValueError("its checksum differs")
    return state


def add_checksums(connection: sqlite3.Connection) -> None:
    """Of the states that have none."""
    query = "SELECT key, camera, snapshot, layout FROM states WHERE checksum IS NULL"
    for key, camera, snapshot, layout in connection.execute(query).fetchall():
        with suppress(*database.UNDECODABLE):  # which is named when the camera is used
            checksum = _checksum(layout, load_state(connection, camera, snapshot).saved)
            connection.execute("UPDATE states SET checksum = ? WHERE key = ?", (checksum, key))


def snapshots(results: Reader, camera: str) -> dict[str, dict[str, Any]]:
    """Say of each its model, adjuster and M, and how far the log of reviews had got."""
    query = "SELECT snapshot, about FROM states WHERE camera = ? AND snapshot != ? ORDER BY snapshot"
    return dict(results.records(lambda row: (row[0], json.loads(row[1])), query, results.key(camera), IN_USE))


def spare_snapshot(results: Reader, camera: str, stem: str, unsaved: Iterable[str] = ()) -> str:
    taken = {*snapshots(results, camera), *unsaved}
    return next(name for number in count(1) if (name := f"{stem}-{number}") not in taken)


def load_adjuster(results: Reader, camera: CameraRecord, snapshot: str = IN_USE) -> tuple[Adjuster, Saved]:
    """Rebuild a camera's adjuster, for `camera.model`."""
    try:
        tuning, head = results.model_of(camera.model).tuning, results.head_of(camera.model)
        adjuster = make_adjuster(camera.adjuster, head, tuning, max_supports=camera.max_supports)
        with database.explained(results.folder):
            arrays = load_state(results.connection, results.key(camera.name), snapshot)
        adjuster.load_state(arrays)
    except database.UNDECODABLE as error:
        raise StoreError(
            f"the saved state of camera {camera.name!r} in {results.folder} is damaged: {error}. "
            "`t3a streams RESULTS restore CAMERA SNAPSHOT` goes back to a snapshot, and `reset` starts it afresh."
        ) from error
    return adjuster, arrays.saved


def supports(results: Reader, camera: str) -> dict[str, list[int]]:
    """Return, by class name, the `seq` of each frame that the camera's adjuster keeps as a support."""
    record = results.camera(camera)
    kept = results.by_class(record.model, load_adjuster(results, record)[0].support_ids(), [])
    return dict(zip(results.model.classes, kept, strict=True))
