"""Named arrays, saved bit for bit in blocks, so that a commit writes only the blocks that changed."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from t3a.store.database import insert

BLOCK = 4000  # bytes: one block fills one of SQLite's pages
IN_USE = ""  # the snapshot name of a camera's own state
PARKED = "\n"  # with a model's id, that of the state which waits for that model's featurizer to be put back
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
            count = -(-array.nbytes // BLOCK)
            cuts += [(name, count)] * (count < len(sums))
            sums = sums[:count] + [0] * (count - len(sums))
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


def save_state(connection: sqlite3.Connection, camera: str, changes: Changes, snapshot: str = IN_USE) -> None:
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
    insert(connection, "blocks", [(key, *block) for block in changes.blocks], otherwise)


def drop_state(connection: sqlite3.Connection, camera: str, snapshot: str) -> None:
    which = "FROM states WHERE camera = ? AND snapshot = ?"
    connection.execute(f"DELETE FROM blocks WHERE state IN (SELECT key {which})", (camera, snapshot))
    connection.execute(f"DELETE {which}", (camera, snapshot))


def _checksum(layout: str, saved: Saved) -> int:
    """It is made from those of the blocks, so that it costs nothing for a block that has not changed."""
    sums = np.array([one for sums in saved.sums.values() for one in sums], "<u4")
    return zlib.crc32(sums.tobytes(), zlib.crc32(layout.encode()))


def load_state(connection: sqlite3.Connection, camera: str, snapshot: str = IN_USE) -> State:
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
