"""Holds a camera's files against its stored rows: which are known, which are new, and which mend an earlier copy."""

import logging
import math
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

from t3a.base.times import CAPTURE_TIMES
from t3a.engine.cameras import Cameras
from t3a.media.clips import MAX_RATE
from t3a.media.digest import file_digest
from t3a.media.identity import START, Glance, may_hold, size_of
from t3a.media.paths import on_disk, storable, volume_of
from t3a.sources.cards.files import CardFile, Reading, scan_file, unread
from t3a.sources.cards.likeness import ends_flat, is_mended, same_frames
from t3a.sources.cards.matching import match
from t3a.sources.cards.reading import is_unfinished
from t3a.store import Results
from t3a.store.files import Files, glimpse_of
from t3a.store.records import FileRecord, stable_id

log = logging.getLogger(__name__)

RECENT = 10_000  # more rows than can be waiting for a commit


@dataclass(frozen=True, slots=True)
class Job:
    file: CardFile
    earlier: FileRecord | None = None  # the row of what may be a worse copy of it


def add_import(cameras: Cameras, root: Path, *, watched: bool = False) -> int:
    with cameras.writing(commit=False) as writer, writer.transaction():
        return writer.files.add_import(storable(str(root)), volume_of(root), watched=watched)


class Inventory:
    """`scan` files, `plan` them together, read and `settle` each job, and `save`. `results` sees the latest commit.

    Changes to known rows are saved last, so that a run which is killed leaves the next one the same choices.
    """

    def __init__(
        self, results: Results, camera: str, root: Path, import_key: Callable[[], int], *, watched: bool = False
    ) -> None:
        self._files, self._camera, self._root, self._import_key = Files(results), camera, root, import_key
        self._watched, self.empty = watched, not watched and not self._files.any_alike(camera)
        self._recent: dict[str, FileRecord] = {}  # a drop folder's new rows, which its next look may not find committed
        self._taken: set[str] = set()  # the ids of rows that have found their files
        self._updates: dict[str, FileRecord | None] = {}  # by id; None for a failure that is over

    def scan(self, name: str, *, rewritten: bool = False, file: CardFile | None = None) -> CardFile:
        """Read no more of a file than it takes to tell whether it is known.

        `file` is its scan without the store, if one has been made; unless this is `empty`, with its digest's head.
        """
        if not file or (not self.empty and self._files.stamped(self._camera, file.path, file.stamp or "")):
            file = scan_file(self._root, name, None if rewritten else partial(self._files.stamped, self._camera))
        if file.row or file.error or self.empty:
            return file
        try:
            digest = file.digest or file_digest(self._root / name, head=True)
            if self._recent or any(self._files.any_alike(self._camera, key) for key in (digest, file.fingerprint)):
                digest = file_digest(self._root / name)
        except OSError as error:
            return CardFile(name, error=unread(error))
        return replace(file, digest=digest)

    def plan(self, files: Sequence[CardFile], imports: Iterable[int] = ()) -> list[Job]:
        """Return the files that have to be read, in the order given. `imports` are those of any that are at rest."""
        self._recent = {id: row for id, row in self._recent.items() if self._files.get(id) != row}
        rows = self._files.damaged(self._camera)
        for content in dict.fromkeys(key for file in files if file.digest for key in (file.digest, file.fingerprint)):
            rows += self._files.alike(self._camera, content)
        scanned = {file.name for file in files if not file.error}

        def gone(row: FileRecord) -> bool | None:
            if not self._files.origin(row.import_key).mounted:
                return None
            place = self._place(row)
            within = place.is_relative_to(self._root) and place.relative_to(self._root).as_posix() in scanned
            return within or not may_hold(place, row)

        found, jobs = match(files, [*rows, *self._recent.values()], gone, self._continues, imports), []
        for file in files:
            row, damaged = found.same.get(file.path), found.damaged.get(file.path, [])
            if row is None:
                jobs.append(Job(file, damaged.pop(0) if damaged else None))
            elif not file.row and self._may_have_been_zeroed(row):
                jobs.append(Job(file, row))
            else:
                self._follow(row, file, digest=row.digest or file.digest or None)
            self._updates.update((row.id, None) for row in damaged if not row.classified)
        self._taken = {row.id for row in (*found.same.values(), *(job.earlier for job in jobs)) if row and row.glimpse}
        known = {row.digest: row for row in rows if row.classified and not self._watched}
        if copies := [job.file for job in jobs if job.file.digest in known and not job.earlier]:
            log.warning(
                "camera %s: new files are copies of known pictures, and count again (%d, such as %s of %s)",
                *(self._camera, len(copies), copies[0].path, storable(str(self._place(known[copies[0].digest])))),
            )
        return jobs

    def settle(self, job: Job, reading: Reading, fps: float = 1.0) -> Reading | None:
        """Return the row to store for a file that was read, with those of its frames that are new; or None."""
        (record, frames), row = reading, job.earlier
        if frames and not self.empty and not (row and row.classified) and (known := self._recognise(reading)):
            self._updates.update({row.id: None} if row else {})
            row = known
        if row is None or (row.classified and record.status == "unread"):
            return self._new(reading)
        if not row.classified:
            if frames or record.fingerprint != row.fingerprint:
                return self._new(reading, replaces=row.id)
            error = row.error if row.status == record.status == "error" else record.error  # a release may reword it
            self._follow(row, job.file, status=record.status, error=error, digest=record.digest, stamp=record.stamp)
        elif row.video:
            return self._complete(row, job.file, reading, fps)
        else:
            was = [one for one in self._files.frames(row.id) if row is job.earlier and not one.corrected]
            if was and (not frames or is_mended(was[0].thumbnail, frames[0].thumbnail)):
                return Reading(replace(record, id=row.id, replaces=row.id), frames)
            self._follow(row, job.file, digest=record.digest if frames else None)
        return None

    def stopped_after(self, job: Job) -> int | None:
        """Return the last frame that is stored of a clip which an earlier run left unfinished."""
        row = job.earlier
        same = row and is_unfinished(row) and row.fingerprint == job.file.fingerprint
        return self._files.last_number(row.id) if row and same else None

    def begin(self, job: Job, start: Reading) -> FileRecord | None:
        """Return the row for a long clip's start. None if it may be a known clip, of which only the whole can tell."""
        if job.earlier and job.earlier.classified:
            return None
        if not self.empty and (known := self._recognise(start)):
            self._taken.remove(known.id)
            return None
        return self._new(start, replaces=job.earlier.id if job.earlier else None).record

    def amend(self, row: FileRecord) -> None:
        self._updates[row.id] = row

    def save(self, cameras: Cameras) -> None:
        if self._updates:
            with cameras.writing() as writer, writer.transaction():
                for id, row in self._updates.items():
                    writer.files.save(row) if row else writer.files.remove(id)
            self._recent = {id: row for id, row in self._recent.items() if id not in self._updates}
            self._updates = {}

    def _place(self, row: FileRecord) -> Path:
        return on_disk(self._files.origin(row.import_key).root, row.path)

    def _continues(self, file: CardFile, row: FileRecord) -> bool:
        try:
            return Glance.at(self._root / file.name).continues(row.fingerprint)
        except OSError:
            return False

    def _may_have_been_zeroed(self, row: FileRecord) -> bool:
        """Format 1 took a JPEG whose end was zeros for sound, and has the same fingerprint for its good copy."""
        if row.digest or row.video or size_of(row.fingerprint) <= START:
            return False
        return any(frame.thumbnail and ends_flat(frame.thumbnail) for frame in self._files.frames(row.id))

    def _recognise(self, reading: Reading) -> FileRecord | None:
        """Find, by its thumbnails, the row of a file that no digest could find."""
        record, now = reading.record, {frame.number: frame.thumbnail for frame in reading.frames}
        rows = self._files.glimpsed(record, glimpse_of(reading.frames[0].thumbnail))
        for row in sorted(rows, key=lambda row: row.path != record.path):
            left = row.path == record.path or (
                self._files.origin(row.import_key).mounted and not os.path.lexists(self._place(row))
            )
            if row.id in self._taken or row.video != record.video or not left:
                continue
            stored = {frame.number: frame.thumbnail for frame in self._files.frames(row.id)}
            broken = "partial" in (row.status, record.status)
            # Some containers hide a break. But with other packets, it must be a longer or shorter copy.
            other = len(stored) == len(now) or (row.time_source in CAPTURE_TIMES and row.time != record.time)
            if (broken or not row.digest or not other) and same_frames(stored, now, broken=broken):
                self._taken.add(row.id)
                return row
        return None

    def _complete(self, row: FileRecord, file: CardFile, reading: Reading, fps: float) -> Reading | None:
        """Add to a clip the moments that its earlier copy lacked."""
        record, stored = reading.record, self._files.frames(row.id)
        status = "partial" if record.error else "ok"
        whole = self._follow(row, file, status=status, error=record.error, digest=record.digest)
        assert row.time and record.time and whole.time and whole.time_source

        def moment(offset: timedelta) -> int:
            return math.floor((offset.total_seconds() + 1e-3) * min(fps, MAX_RATE))

        numbers, moments = {one.number for one in stored}, {moment(one.time - row.time) for one in stored}
        new = [
            replace(frame, time=whole.time + (frame.time - record.time), time_source=whole.time_source)
            for frame in reading.frames
            if frame.number not in numbers and moment(frame.time - record.time) not in moments
        ]
        longer = size_of(record.fingerprint) > size_of(row.fingerprint)
        if not new or not ((longer and (row.error or row.digest)) or (row.error and not record.error)):
            return None
        self._updates.pop(row.id, None)
        return Reading(whole, new)

    def _follow(self, row: FileRecord, file: CardFile, **changes: Any) -> FileRecord:
        """Note where a row's file is now, and when it was taken. A plain copy does not displace its original."""
        at_home = self._files.origin(row.import_key).root == storable(str(self._root))
        plain = row.path == file.path and (file.row or file.fingerprint == row.fingerprint)
        if not at_home and plain and row.status == "ok" and may_hold(self._place(row), row):
            now: dict[str, Any] = {"twin": row.twin if file.row else file.stamp}
        else:
            dated = file if file.time_source in CAPTURE_TIMES or not row.time else row
            now = {
                "path": file.path, "fingerprint": file.fingerprint, "stamp": file.stamp, "changed": file.changed,
                "time": dated.time, "time_source": dated.time_source,
                "import_key": row.import_key if at_home else self._import_key(),
                "twin": row.twin if at_home or file.stamp == row.stamp else row.stamp,
            }  # fmt: skip
        now["glimpse"] = row.glimpse if row.video or not changes["digest"] else None
        if (new := replace(row, **now | changes)) != row:
            self._updates[row.id] = new
        return new

    def _new(self, reading: Reading, replaces: str | None = None) -> Reading:
        record, frames = reading
        id = record.id  # which may be taken: by a picture that starts the same, or by a copy that has been moved
        while id != replaces and (id in self._recent or self._files.has(id)):
            id = stable_id(id, record.digest)
        glimpse = glimpse_of(frames[0].thumbnail) if frames and record.video else None
        if (id, replaces, glimpse) != (record.id, record.replaces, record.glimpse):  # seldom, and a copy is slow
            record = replace(record, id=id, replaces=replaces, glimpse=glimpse)
        if self._watched:
            self._recent.pop(replaces or "", None)
            self._recent[id] = record
            if len(self._recent) > RECENT:
                del self._recent[next(iter(self._recent))]
        return Reading(record, frames)
