"""The files that a results folder knows, and the folders that they came from."""

import json
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import NamedTuple

from t3a.base.times import CAPTURE_TIMES
from t3a.domain.records import FileRecord
from t3a.media.identity import holds
from t3a.media.paths import has_files, is_mounted, on_disk
from t3a.store import visit_table
from t3a.store.reader import Reader
from t3a.store.rows import FILE, file_record, now, text_of

CONTENT = "coalesce(digest, fingerprint)"  # as its index has it
CLASSIFIED = "status NOT IN ('error', 'unread')"
UNDER = "import IN (SELECT key FROM imports WHERE root = ?)"


class Import(NamedTuple):
    root: str
    volume: str | None  # where its card, share or disk was mounted, if that is known

    @property
    def mounted(self) -> bool:
        return self.volume is None or is_mounted(self.volume)


class Placed(NamedTuple):
    """As much of a row as other files depend on. Whole rows of a large camera would be slow to load."""

    id: str
    path: str
    stamp: str
    import_key: int
    time: datetime | None  # of capture


class Files:
    """Every lookup has an index. The methods from `add_import` on belong inside a writer's transaction."""

    def __init__(self, results: Reader) -> None:
        self._results, self._execute = results, results.connection.execute
        self._key = results.key
        self.origin = cache(lambda key: Import(*results.row("SELECT root, volume FROM imports WHERE key = ?", key)))

    def get(self, id: str) -> FileRecord | None:
        return next(iter(self._select("WHERE id = ?", id)), None)

    def has(self, id: str) -> bool:
        return bool(self._results.row("SELECT 1 FROM files WHERE id = ?", id))

    def at(self, camera: str, path: str) -> list[FileRecord]:
        return self._select("INDEXED BY files_by_path WHERE camera = ? AND path = ?", self._key(camera), path)

    def stamps(self, camera: str, root: str, paths: Sequence[str] | None = None) -> set[tuple[str, str]]:
        """Return the paths and stamps of the files under a root, but for those that a run could not read."""
        query = f"""SELECT path, stamp FROM files INDEXED BY files_by_path WHERE camera = ? AND {UNDER}
            {"" if paths is None else "AND path IN (SELECT value FROM json_each(?))"}"""
        found = set(self._results.rows(query, self._key(camera), root, *([] if paths is None else [json.dumps(paths)])))
        unread = {row.path for row in self.damaged(camera) if row.status == "unread"}
        return {one for one in found if one[0] not in unread} if unread else found

    def placed(self, camera: str, root: str) -> Iterator[Placed]:
        query = f"""SELECT id, path, stamp, import, time, time_source FROM files INDEXED BY files_by_path
            WHERE camera = ? AND {UNDER} AND stamp IS NOT NULL"""
        for id, path, stamp, key, time, source in self._results.rows(query, self._key(camera), root):
            yield Placed(id, path, stamp, key, datetime.fromisoformat(time) if source in CAPTURE_TIMES else None)

    def damaged(self, camera: str) -> list[FileRecord]:
        return self._select("INDEXED BY damaged_files WHERE camera = ? AND status != 'ok'", self._key(camera))

    def has_any(self, camera: str, start: str = "") -> bool:
        """Whether it has a file, with a digest that starts like this."""
        query = f"SELECT 1 FROM files WHERE camera = ? AND {CONTENT} >= ? AND {CONTENT} < ?"
        return bool(self._results.row(query, self._key(camera), start, f"{start}g"))

    def with_digest(self, camera: str, start: str) -> list[FileRecord]:
        return self._select(f"WHERE camera = ? AND {CONTENT} BETWEEN ? AND ?", self._key(camera), start, f"{start}g")

    def without_digest(self, camera: str) -> list[FileRecord]:
        condition = f"INDEXED BY files_by_path WHERE camera = ? AND stamp IS NULL AND digest IS NULL AND {CLASSIFIED}"
        return self._select(condition, self._key(camera))

    def cameras_holding(self, start: str) -> list[str]:
        """Return the cameras that have a picture whose digest or, if it has none, fingerprint starts like this."""
        query = f"""SELECT name FROM cameras WHERE EXISTS (SELECT 1 FROM files INDEXED BY files_by_content
            WHERE camera = cameras.key AND {CONTENT} BETWEEN ? AND ? AND {CLASSIFIED})"""
        return [name for (name,) in self._results.rows(query, start, f"{start}g")]

    def thumbnails(self, id: str) -> dict[int | None, bytes]:
        """By the frames' numbers."""
        query = "SELECT number, thumbnail FROM frames JOIN media ON frame = key WHERE file = ?"
        return dict(self._results.rows(query, id))

    def frame_numbers(self, id: str) -> set[int]:
        return {number for (number,) in self._results.rows("SELECT number FROM frames WHERE file = ?", id)}

    def add_import(self, root: str, volume: str | None = None, *, watched: bool = False) -> int:
        """Each run over a card is an import, since the next card comes to the same place. A drop folder has one."""
        query = "SELECT key, started FROM imports WHERE ? AND root = ? ORDER BY key DESC"
        key, started = self._results.row(query, watched, root) or (None, now())
        values = (key, root, started, volume, watched)
        return self._execute("INSERT OR REPLACE INTO imports VALUES (?, ?, ?, ?, ?)", values).lastrowid or 0

    def update(self, changes: Mapping[str, FileRecord | None]) -> None:
        """By id. None removes a file that failed."""
        moved = {row.camera for row in changes.values() if row and self.save(row)}
        for id in (id for id, row in changes.items() if row is None):
            self.remove(id)
        for camera in moved:
            visit_table.recut(self._results, camera)

    def save(self, file: FileRecord) -> bool:
        """Add or update a file's row. Its frames move with its time, and it returns whether they have."""
        if file.replaces:
            self.remove(file.replaces)
        before, frames = self.get(file.id), []
        if before and (before.time, before.time_source) != (file.time, file.time_source) and file.time:
            frames = self._execute("SELECT key, time FROM frames WHERE file = ?", (file.id,)).fetchall()
            for key, time in frames:
                mended = file.time + (datetime.fromisoformat(time) - before.time) if before.time else file.time
                query = (
                    "UPDATE frames SET time = ?1, time_source = ?2, moment = moment_of(?1, ?2, shift) WHERE key = ?3"
                )
                self._execute(query, (text_of(mended), file.time_source, key))
        values = self.values(file)
        self._execute(f"REPLACE INTO files VALUES (?{', ?' * (len(values) - 1)})", values)
        return bool(frames)

    def values(self, file: FileRecord) -> tuple[object, ...]:
        return (
            file.id, self._key(file.camera), file.path, file.fingerprint, file.import_key, text_of(file.time),
            file.time_source, file.status, file.error, file.video, file.frame_rate, file.digest, file.stamp,
        )  # fmt: skip

    def remove(self, id: str) -> None:
        """One that has no classified frames."""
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
                    and not holds(on_disk(origin.root, row.path), row, in_doubt=True)
                    and has_files(on_disk(origin.root))
                ):
                    self.remove(row.id)
            after = rows[-1].id
            yield

    def _select(self, condition: str, *values: object) -> list[FileRecord]:
        return list(
            self._results.records(
                file_record,
                f"SELECT (SELECT name FROM cameras WHERE key = camera), {FILE} FROM files {condition}",
                *values,
            )
        )
