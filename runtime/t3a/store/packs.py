"""Files beside the database, for the bulk of what live cameras keep. SQLite would write each of those bytes twice.

Where a column would hold a BLOB, it may hold the text `[pack, start, length, CRC-32]`. A pack is only ever appended
to, and is flushed before the commit that refers to it. So whatever a kill leaves is beyond its `size`, and unused.
"""

import json
import logging
import os
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from t3a.base.errors import StoreError

log = logging.getLogger(__name__)

FOLDER = "packs"
LARGEST = 16 << 20  # bytes at which a pack is full
# Each table has packs of its own, because their rows are dropped at different ages.
COLUMNS = {"media": ("features", "thumbnail"), "pictures": ("jpeg",)}


def content(column: str) -> str:
    """Return SQL for a column's bytes, wherever they are. They are NULL if their pack is lost or damaged."""
    return f"CASE typeof({column}) WHEN 'text' THEN unpacked({column}) ELSE {column} END"


def length(column: str) -> str:
    return f"CASE typeof({column}) WHEN 'text' THEN json_extract({column}, '$[2]') ELSE length({column}) END"


def path_of(folder: Path, key: int) -> Path:
    return folder / FOLDER / f"{key:08}.pack"


def unpacked(folder: Path, place: str) -> bytes | None:
    key, start, size, checksum = json.loads(place)
    with suppress(FileNotFoundError), path_of(folder, key).open("rb", buffering=0) as file:
        file.seek(start)
        if zlib.crc32(data := file.read(size)) == checksum:
            return data
    _warn(path_of(folder, key))
    return None


@cache
def _warn(path: Path) -> None:
    log.warning("%s is missing or damaged, so some frames have lost their features and pictures", path)


def wipe(connection: sqlite3.Connection, folder: Path, frames: str, values: Sequence[object]) -> None:
    """Write zeros over all that packs hold of the frames whose keys the query `frames` gives."""
    places = " UNION ALL ".join(
        f"SELECT {column} FROM {table} WHERE frame IN chosen AND typeof({column}) = 'text'"
        for table, columns in COLUMNS.items()
        for column in columns
    )
    spans: dict[int, list[list[int]]] = {}
    for (place,) in connection.execute(f"WITH chosen AS ({frames}) {places}", values):
        key, *span, _ = json.loads(place)
        spans.setdefault(key, []).append(span)
    for key, each in spans.items():
        with suppress(FileNotFoundError), path_of(folder, key).open("r+b") as file:
            for start, size in each:
                file.seek(start)
                file.write(bytes(size))


def size(connection: sqlite3.Connection, *, live: bool = False) -> int:
    """Count the bytes in all packs or, if `live`, those that rows still refer to."""
    return connection.execute("SELECT coalesce(sum(size - ? * dropped), 0) FROM packs", (live,)).fetchone()[0]


class Packs:
    """The writer's. Unless it is `in_use`, new rows keep their bytes in the database."""

    def __init__(self, connection: sqlite3.Connection, folder: Path, *, in_use: bool) -> None:
        self.largest = LARGEST
        self._connection, self._folder, self._in_use = connection, folder, in_use

    def placed(self, table: str, rows: Sequence[tuple]) -> Sequence[tuple]:
        """Return rows to insert in this transaction. Each starts with its frame, and ends with the table's COLUMNS."""
        if not self._in_use:
            return rows
        placed: list[tuple] = []
        while len(placed) < len(rows):
            try:
                placed += self._append(table, rows[len(placed) :])
            except PermissionError as error:
                raise StoreError(f"cannot write {error.filename}. Check its permissions.") from error
            except OSError as error:
                raise sqlite3.OperationalError(f"disk I/O error: {error.strerror}") from error
        return placed

    def _append(self, table: str, rows: Sequence[tuple]) -> list[tuple]:
        execute, placed, data, count = self._connection.execute, [], bytearray(), len(COLUMNS[table])
        last = execute("SELECT key, size FROM packs WHERE owner = ? ORDER BY key DESC", (table,)).fetchone()
        if last is None or last[1] >= self.largest:
            last = execute("INSERT INTO packs VALUES (NULL, ?1, 0, 0, ?2, ?2)", (table, rows[0][0])).lastrowid, 0
        key, start = last
        for row in rows:
            places = []
            for blob in row[-count:]:
                places.append(f"[{key},{start + len(data)},{len(blob)},{zlib.crc32(blob)}]" if blob else blob)
                data += blob
            placed.append((*row[:-count], *places))
            if start + len(data) >= self.largest:
                break
        path = path_of(self._folder, key)
        if new := not (start and path.exists()):
            with suppress(FileExistsError):
                path.parent.mkdir()
                _flush_folder(self._folder)
        with path.open("wb" if new else "r+b") as file:
            file.seek(start)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if new:
            _flush_folder(path.parent)
        frames = [row[0] for row in placed]
        query = "UPDATE packs SET size = ?, first_frame = min(first_frame, ?), last_frame = max(last_frame, ?)"
        execute(f"{query} WHERE key = ?", (start + len(data), min(frames), max(frames), key))
        return placed

    def give_up_emptiest(self, least: float = 0) -> bool:
        """In a transaction, move what is left in the emptiest pack into the database. `sweep` then deletes its file.

        Returns whether there was one of which more than the share `least` had been dropped.
        """
        execute = self._connection.execute
        query = """SELECT key, owner, first_frame, last_frame FROM packs
            WHERE dropped > ? * size ORDER BY 1.0 * dropped / size DESC"""
        if found := execute(query, (least,)).fetchone():
            key, table, first, last = found
            for column in COLUMNS[table]:
                execute(
                    f"""UPDATE {table} SET {column} = coalesce(unpacked({column}), x'') WHERE frame BETWEEN ? AND ?
                    AND CASE typeof({column}) WHEN 'text' THEN json_extract({column}, '$[0]') END = ?""",
                    (first, last, key),
                )
            execute("DELETE FROM packs WHERE key = ?", (key,))
        return bool(found)

    def sweep(self) -> bool:
        """Delete the files of packs that were given up, unless a reader may still need them. Says if none is left."""
        known = {path_of(self._folder, key) for (key,) in self._connection.execute("SELECT key FROM packs")}
        if spare := set(files(self._folder)) - known:
            # The log is copied to its end only when nobody reads an earlier moment.
            busy, logged, copied = self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
            if busy or copied < logged:
                return False
        for path in spare:
            with suppress(OSError):
                path.unlink()
        return True


def files(folder: Path) -> Iterable[Path]:
    return (folder / FOLDER).glob("*.pack")


def _flush_folder(folder: Path) -> None:
    with suppress(OSError):  # Windows can neither open one, nor needs to
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
