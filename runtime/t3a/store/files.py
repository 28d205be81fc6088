"""The files that a results folder knows, and the folders that they came from."""

import json
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from typing import NamedTuple

from t3a.media.identity import may_hold
from t3a.media.paths import has_files, is_mounted, on_disk
from t3a.store import packs
from t3a.store.reader import FILE, Results, file_record
from t3a.store.records import FileRecord

CONTENT = "coalesce(digest, fingerprint)"  # as its index has it
MAX_GLIMPSED = 20


class Import(NamedTuple):
    root: str
    volume: str | None  # where its card, share or disk was mounted; format 1 did not record it

    @property
    def mounted(self) -> bool:
        return self.volume is None or is_mounted(self.volume)


class StoredFrame(NamedTuple):
    number: int | None
    time: datetime
    thumbnail: bytes  # empty once retention has dropped it
    corrected: bool


def glimpse_of(thumbnail: bytes) -> str:
    """What a thumbnail is looked up by. The migration to format 2 spells out the same."""
    return f"{len(thumbnail)} {thumbnail[-10:-2].hex().upper()}"


class Files:
    """Every lookup has an index. The methods from `add_import` on belong inside a writer's transaction."""

    def __init__(self, results: Results) -> None:
        self._results, self._execute = results, results.connection.execute
        self.origin = cache(lambda key: Import(*results.row("SELECT root, volume FROM imports WHERE key = ?", key)))

    def get(self, id: str) -> FileRecord | None:
        return next(iter(self._select("WHERE id = ?", id)), None)

    def has(self, id: str) -> bool:
        return bool(self._results.row("SELECT 1 FROM files WHERE id = ?", id))

    def at(self, camera: str, *paths: str) -> list[FileRecord]:
        condition = "INDEXED BY files_by_path WHERE camera = ? AND path IN (SELECT value FROM json_each(?))"
        return self._select(condition, camera, json.dumps(paths, ensure_ascii=False)) if paths else []

    def stamped(self, camera: str, path: str, stamp: str) -> FileRecord | None:
        for index, column in (("files_by_path", "stamp"), ("files_by_twin", "twin")):
            if rows := self._select(
                f"INDEXED BY {index} WHERE camera = ? AND path = ? AND {column} = ?", camera, path, stamp
            ):
                return rows[0]
        return None

    def damaged(self, camera: str) -> list[FileRecord]:
        return self._select("INDEXED BY damaged_files WHERE camera = ? AND status != 'ok'", camera)

    def any_alike(self, camera: str, start: str = "") -> bool:
        """Whether `alike` would find rows for anything that starts like this."""
        query = f"SELECT 1 FROM files WHERE camera = ? AND {CONTENT} >= ? AND {CONTENT} < ?"
        return bool(self._results.row(query, camera, start, f"{start}g"))

    def alike(self, camera: str, content: str) -> list[FileRecord]:
        """Return the rows with this digest or, if they have none, this fingerprint."""
        return self._select(f"WHERE camera = ? AND {CONTENT} = ?", camera, content)

    def glimpsed(self, file: FileRecord, glimpse: str) -> list[FileRecord]:
        """Return the rows whose first thumbnail may be this one or, failing that, with the file's path and time."""
        values = (file.camera, glimpse, f"{file.path} {_text(file.time)}", MAX_GLIMPSED)
        return self._select("INDEXED BY files_by_glimpse WHERE camera = ? AND glimpse IN (?, ?) LIMIT ?", *values)

    def frames(self, id: str) -> list[StoredFrame]:
        query = f"""SELECT number, time, coalesce({packs.content("thumbnail")}, x''),
                key IN (SELECT frame FROM corrections)
            FROM frames LEFT JOIN media ON frame = key WHERE file = ? AND time IS NOT NULL"""
        return list(self._results.records(lambda r: StoredFrame(r[0], datetime.fromisoformat(r[1]), *r[2:]), query, id))

    def last_number(self, id: str) -> int:
        """Return the number of a clip's last stored frame, or -1."""
        return self._results.row("SELECT coalesce(max(number), -1) FROM frames WHERE file = ?", id)[0]

    def add_import(self, root: str, volume: str | None = None, *, watched: bool = False) -> int:
        """Each run over a card is an import, since the next card comes to the same place. A drop folder has one."""
        query = "SELECT key, started FROM imports WHERE ? AND root = ? ORDER BY key DESC"
        now = datetime.now().astimezone().isoformat(timespec="seconds")
        key, started = self._results.row(query, watched, root) or (None, now)
        values = (key, root, started, volume, watched)
        return self._execute("INSERT OR REPLACE INTO imports VALUES (?, ?, ?, ?, ?)", values).lastrowid or 0

    def save(self, file: FileRecord) -> None:
        """Add or update a file's row. Its frames move with its time."""
        if file.replaces:
            self.remove(file.replaces)
        before = self.get(file.id)
        if before and (before.time, before.time_source) != (file.time, file.time_source) and file.time:
            for key, time in self._execute("SELECT key, time FROM frames WHERE file = ?", (file.id,)).fetchall():
                mended = file.time + (datetime.fromisoformat(time) - before.time) if before.time else file.time
                query = "UPDATE frames SET time = ?, time_source = ? WHERE key = ?"
                self._execute(query, (_text(mended), file.time_source, key))
        if before:  # REPLACE would not set off the triggers
            self._execute("DELETE FROM files WHERE id = ?", (file.id,))
        values = file_values(file)
        self._execute(f"INSERT INTO files VALUES (?{', ?' * (len(values) - 1)})", values)

    def remove(self, id: str) -> None:
        for table in ("media", "corrections"):
            self._execute(f"DELETE FROM {table} WHERE frame IN (SELECT key FROM frames WHERE file = ?)", (id,))
        self._execute("DELETE FROM frames WHERE file = ?", (id,))
        self._execute("DELETE FROM files WHERE id = ?", (id,))

    def forget_cleared(self, step: int) -> Iterator[None]:
        """Forget, in steps, the files without frames that were cleared out of a drop folder.

        A card's files are never forgotten: that one is missing may only mean that another card is in the reader.
        """
        condition = """WHERE id > ? AND import IN (SELECT key FROM imports WHERE watched)
            AND NOT EXISTS (SELECT 1 FROM frames WHERE file = files.id) ORDER BY id LIMIT ?"""
        after = ""
        while rows := self._select(condition, after, step):
            for row in rows:
                origin = self.origin(row.import_key)
                if (
                    origin.mounted
                    and not may_hold(on_disk(origin.root, row.path), row)
                    and has_files(on_disk(origin.root))
                ):
                    self.remove(row.id)
            after = rows[-1].id
            yield

    def _select(self, condition: str, *values: object) -> list[FileRecord]:
        return list(self._results.records(file_record, f"SELECT {FILE} FROM files {condition}", *values))


def file_values(file: FileRecord) -> tuple[object, ...]:
    return (
        file.id, file.camera, file.path, file.fingerprint, file.import_key, _text(file.time), file.time_source,
        file.status, file.error, file.video, file.frame_rate, file.digest, file.stamp, file.twin, file.changed,
        file.glimpse,
    )  # fmt: skip


def _text(time: datetime | None) -> str | None:
    return time.isoformat() if time else None
