"""Holds a camera's files against its stored rows: which are known, which are new, and which follow a bad copy."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from t3a.base.times import CAPTURE_TIMES
from t3a.domain.records import FileRecord, stable_id
from t3a.engine.cameras import Cameras
from t3a.media.digest import HEAD, file_digest
from t3a.media.identity import has_reliable_stamp, holds, size_of, stamp_of, starts_like
from t3a.media.paths import on_disk, storable
from t3a.sources.cards.backfill import Backfill
from t3a.sources.cards.files import CardFile, Reading, scan_file, unread
from t3a.sources.cards.matching import match
from t3a.sources.cards.order import capture_order
from t3a.sources.cards.reading import FileReader
from t3a.store import Results
from t3a.store.files import Files, Placed

log = logging.getLogger(__name__)

RECENT = 10_000  # more rows than can be waiting for a commit


@dataclass(frozen=True, slots=True)
class Job:
    file: CardFile
    earlier: FileRecord | None = None  # a failure, or a clip of which only some frames are stored


def _adds_nothing(file: CardFile, earlier: FileRecord) -> bool:
    """Whether it is a shorter copy of a known clip, or the very file that failed."""
    if earlier.classified:
        return size_of(file.fingerprint) < size_of(earlier.fingerprint)
    return (file.path, file.stamp, file.digest) == (earlier.path, earlier.stamp, earlier.digest)


class Inventory:
    """Find the `changed` files, `scan` each, `plan` them together, read and `settle` each job, and `save`.

    `results` sees the latest commit. Changes to known rows are saved last, so that a run which is killed leaves the
    next one the same choices.
    """

    def __init__(
        self,
        results: Results,
        cameras: Cameras,
        camera: str,
        reader: FileReader,
        import_key: Callable[[], int],
        *,
        watched: bool = False,
    ) -> None:
        self._files, self._cameras, self._camera, self._import_key = Files(results), cameras, camera, import_key
        self._root, self._stored_root = reader.root, storable(str(reader.root))
        self._watched, self.empty = watched, not watched and not self._files.has_any(camera)
        self._backfill = Backfill(self._files, camera, reader)
        self._recent: dict[str, FileRecord] = {}  # a drop folder's new rows, which its next look may not find committed
        self._updates: dict[str, FileRecord | None] = {}  # by id; None for a failure that is over

    def changed(self, names: Sequence[str]) -> list[str]:
        """Return the files that are not as their rows describe them. None of the others is opened."""
        if self.empty or not names:
            return list(names)
        changed = self._changed(names)
        if changed and (filled := {row.id: row for row in self._backfill.rows_of(changed)}):
            self._cameras.update_files(filled)
        return changed

    def _changed(self, names: Sequence[str]) -> list[str]:
        paths = list(map(storable, names))
        known = self._files.stamps(self._camera, self._stored_root, paths if self._watched else None)
        changed, root = [], f"{self._root}/"
        for name, path in zip(names, paths, strict=True):
            try:
                status = os.stat(root + name)  # noqa: PTH116, since a Path costs more than the call
                if (path, stamp_of(status)) in known and has_reliable_stamp(status):
                    continue
            except OSError:  # which the scan reports
                pass
            changed.append(name)
        return changed

    def scan(self, name: str, file: CardFile | None = None) -> CardFile:
        """Read no more of a file than it takes to tell whether it is known. `file` is a worker's scan of it."""
        file = file or scan_file(self._root, name)
        if file.error or self.empty:
            return file
        for row in self._files.at(self._camera, file.path):
            if row.status == "ok" and row.digest and (row.stamp, row.fingerprint) == (file.stamp, file.fingerprint):
                return replace(file, digest=row.digest)
        try:
            digest = file.digest or file_digest(self._root / name, head=True)
            if self._recent or self._files.has_any(self._camera, digest):
                digest = file_digest(self._root / name)
        except OSError as error:
            return CardFile(name, error=unread(error))
        return replace(file, digest=digest)

    def plan(self, names: Sequence[str], scanned: Collection[CardFile]) -> list[Job]:
        """Return, in capture order, the scanned files that have to be read. `names` has the unchanged ones too."""
        self._recent = {id: row for id, row in self._recent.items() if self._files.get(id) != row}
        unchanged = set(map(storable, names)).difference(file.path for file in scanned)
        kept = self._unchanged_rows(unchanged)
        # All of a camera's files count for the order, known or not, so that a resumed run has the same order.
        files = capture_order(self._camera, names, scanned, {path: row.time for path, row in kept.items()})
        rows = [*self._files.damaged(self._camera), *self._recent.values()]
        for digest in dict.fromkeys(file.digest[: HEAD if file.video else None] for file in files if file.digest):
            rows += self._files.with_digest(self._camera, digest)
        readable, taken = {file.name for file in files if not file.error}, {row.id for row in kept.values()}

        def gone(row: FileRecord) -> bool | None:
            if not self._files.origin(row.import_key).mounted:
                return None
            place = self._place(row)
            within = place.is_relative_to(self._root) and place.relative_to(self._root).as_posix() in readable
            return within or not holds(place, row, in_doubt=True)

        found = match(
            files, (row for row in rows if row.id not in taken), gone,
            lambda file, row: starts_like(self._root / file.name, row), {row.import_key for row in kept.values()},
        )  # fmt: skip
        jobs = []
        for file in files:
            same, earlier = found.same.get(file.path), found.earlier.get(file.path)
            if same and not same.unfinished:
                self._follow(same, file)
            elif not (earlier and _adds_nothing(file, earlier)):
                jobs.append(Job(file, same or earlier))
        self._updates.update({row.id: None for row in found.over})
        self._warn_of_copies(jobs, rows)
        return jobs

    def _unchanged_rows(self, paths: set[str]) -> dict[str, Placed]:
        """Where cards have reused a name, the file's stamp tells which row is its own."""
        rows: dict[str, Placed] = {}
        for row in self._files.placed(self._camera, self._stored_root) if paths else ():
            if row.path in paths:
                with suppress(OSError):
                    if row.path not in rows or row.stamp == stamp_of(on_disk(self._stored_root, row.path).stat()):
                        rows[row.path] = row
        return rows

    def _warn_of_copies(self, jobs: Sequence[Job], rows: Sequence[FileRecord]) -> None:
        known = {row.digest: row for row in rows if row.classified and not self._watched}
        if copies := [job.file for job in jobs if job.file.digest in known and not job.earlier]:
            log.warning(
                "camera %s: new files are copies of known pictures, and count again (%d, such as %s of %s)",
                *(self._camera, len(copies), copies[0].path, storable(str(self._place(known[copies[0].digest])))),
            )

    def stored_frames(self, job: Job) -> set[int]:
        """Return the numbers of the frames that a clip has already."""
        return self._files.frame_numbers(job.earlier.id) if job.earlier and job.earlier.classified else set()

    def settle(self, job: Job, reading: Reading) -> Reading | None:
        """Return what is to be stored of a file's first part; or None if it has failed as it did before."""
        (record, frames), row = reading, job.earlier
        if row and row.classified and record.classified:
            return Reading(replace(record, id=row.id), frames)
        if row and not row.classified and not frames and record.fingerprint == row.fingerprint:
            error = row.error if row.status == record.status == "error" else record.error  # a release may reword it
            self._follow(row, job.file, status=record.status, error=error, digest=record.digest, stamp=record.stamp)
            return None
        if row and row.classified and record.status == "error":
            return None
        replaces = row.id if row and not row.classified else None
        id = record.id  # which may be taken: by a picture that starts the same, or by a copy that has been moved
        while id != replaces and (id in self._recent or self._files.has(id)):
            id = stable_id(id, record.digest)
        if replaces or id != record.id:  # seldom, and a copy is slow
            record = replace(record, id=id, replaces=replaces)
        if self._watched:
            self._recent.pop(replaces or "", None)
            self._recent[id] = record
            if len(self._recent) > RECENT:
                del self._recent[next(iter(self._recent))]
        return Reading(record, frames)

    def amend(self, row: FileRecord) -> None:
        self._updates[row.id] = row

    def save(self) -> None:
        if self._updates:
            self._cameras.update_files(self._updates)
            self._recent = {id: row for id, row in self._recent.items() if id not in self._updates}
            self._updates = {}

    def _place(self, row: FileRecord) -> Path:
        return on_disk(self._files.origin(row.import_key).root, row.path)

    def _follow(self, row: FileRecord, file: CardFile, **changes: Any) -> None:
        """Note where a row's file is now, and when it was taken."""
        at_home = self._files.origin(row.import_key).root == self._stored_root
        dated = file if file.time_source in CAPTURE_TIMES or not row.time else row
        new = replace(
            row, path=file.path, fingerprint=file.fingerprint, stamp=file.stamp, time=dated.time,
            time_source=dated.time_source, import_key=row.import_key if at_home else self._import_key(),
        )  # fmt: skip
        if (new := replace(new, **changes)) != row:
            self.amend(new)
