"""Named arrays, saved bit for bit in blocks, so that a commit writes only the blocks that changed."""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

BLOCK = 4000  # bytes: one block fills one of SQLite's pages
IN_USE = ""  # the snapshot name of a camera's own state
PARKED = "\n"  # with a model's id, that of the state which waits for that model's featurizer to be put back

Arrays = Mapping[str, np.ndarray]


def save_state(
    connection: sqlite3.Connection, camera: str, arrays: Arrays, saved: Arrays | None, snapshot: str = IN_USE
) -> None:
    """Write `arrays` over `saved`, which is what the store holds now, or None to write them all."""
    layout = json.dumps({name: [array.dtype.str, array.shape] for name, array in arrays.items()})
    connection.execute(
        "INSERT INTO states (camera, snapshot, layout, checksum) VALUES (?, ?, ?, ?)"
        " ON CONFLICT (camera, snapshot) DO UPDATE SET layout = excluded.layout, checksum = excluded.checksum",
        (camera, snapshot, layout, _checksum(layout, arrays)),
    )
    (key,) = connection.execute(
        "SELECT key FROM states WHERE camera = ? AND snapshot = ?", (camera, snapshot)
    ).fetchone()
    if saved is None or saved.keys() - arrays.keys():
        connection.execute("DELETE FROM blocks WHERE state = ?", (key,))
        saved = {}
    blocks = []
    for name, array in arrays.items():
        new, old = array.tobytes(), saved[name].tobytes() if name in saved else b""
        if new != old:
            blocks += [(key, name, number, data) for number, data in _changed(new, old)]
        if len(new) < len(old):
            beyond = (key, name, -(-len(new) // BLOCK))
            connection.execute("DELETE FROM blocks WHERE state = ? AND array = ? AND number >= ?", beyond)
    connection.executemany(
        "INSERT INTO blocks VALUES (?, ?, ?, ?) ON CONFLICT (state, array, number) DO UPDATE SET data = excluded.data",
        blocks,
    )


def drop_state(connection: sqlite3.Connection, camera: str, snapshot: str) -> None:
    which = "FROM states WHERE camera = ? AND snapshot = ?"
    connection.execute(f"DELETE FROM blocks WHERE state IN (SELECT key {which})", (camera, snapshot))
    connection.execute(f"DELETE {which}", (camera, snapshot))


def _checksum(layout: str, arrays: Arrays) -> int:
    checksum = zlib.crc32(layout.encode())
    for array in arrays.values():
        checksum = zlib.crc32(array.tobytes(), checksum)
    return checksum


def _changed(new: bytes, old: bytes) -> Iterator[tuple[int, bytes]]:
    for number, start in enumerate(range(0, len(new), BLOCK)):
        if (block := new[start : start + BLOCK]) != old[start : start + BLOCK]:
            yield number, block


def load_state(connection: sqlite3.Connection, camera: str, snapshot: str = IN_USE) -> dict[str, np.ndarray]:
    """Return read-only arrays. Raises ValueError if they are not all there, as they were saved."""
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
    arrays = {
        name: np.frombuffer(b"".join(blocks[name]), dtype).reshape(shape)
        for name, (dtype, shape) in json.loads(row[1]).items()
    }
    if row[2] not in (None, _checksum(row[1], arrays)):
        raise ValueError("its checksum differs")
    return arrays
