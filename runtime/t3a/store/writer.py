"""The statements that change a results folder. One writer at a time holds its lock."""

import io
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from t3a.adjusters import Head
from t3a.base.errors import StoreError, StoreFullError
from t3a.store import command_queue, database, idempotency, locks, migrations
from t3a.store.adjuster_state import IN_USE, PARKED, Arrays, Changes, Saved, changes_of, drop_state, save_state
from t3a.store.files import Files, file_values
from t3a.store.packs import Packs
from t3a.store.reader import Results
from t3a.store.records import CameraRecord, FrameRecord, ModelRecord

CAMERA = "model, adjuster, max_supports, frozen, next_seq, seen, changed, drift, supports, settings, behind"


@dataclass(frozen=True, slots=True)
class NewFrame:
    record: FrameRecord
    features: np.ndarray | None = None  # float16 (d,)
    thumbnail: bytes = b""
    receipt: idempotency.Receipt | None = None


class FolderGoneError(StoreError):
    """The results folder was deleted, moved or replaced while it was being written."""


def check_writable(folder: Path) -> None:
    """Raise what would keep a `Writer` from making, locking or writing this folder, and leave no trace."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if _is_there(place))
        for name in folder.parts:
            _is_there(nearest / name)  # raises for a name that this file system refuses
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as trial:
            trial.write(bytes(4096))
    except OSError as error:
        raise StoreError(f"cannot make or write the results folder {folder}: {error.strerror}") from error
    if nearest == folder:
        for path in (folder / name for name in (*database.FILES, locks.LOCK)):
            if path.exists() and not os.access(path, os.W_OK):
                raise StoreError(f"cannot write {path}. Check its permissions.")
        with database.explained(folder):
            locks.write_lock(folder, create=False).close()


def _is_there(path: Path) -> bool:
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


class Writer:
    """Opening one migrates the store. Every change but those of the model belongs inside `transaction`.

    A `brief` one, which others wait for, waits for nobody. Nor does it back SQLite's locks with its own, because to let
    go of those would cost its process's readers theirs. A `live` one spares the disk, for commits of a few frames
    that go on for years.
    """

    def __init__(self, folder: Path, *, brief: bool = False, live: bool = False) -> None:
        self.folder = folder = folder.absolute()  # the program may change its working directory
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot make the results folder {folder}: {error.strerror}") from error
        with ExitStack() as stack, database.explained(folder):
            stack.enter_context(locks.write_lock(folder) if brief else locks.awaited_write_lock(folder))
            if not database.exists(folder):
                database.create(folder, database.LIVE_PAGE if live else database.PAGE)
            self.connection = stack.enter_context(closing(database.connect(folder)))
            if not brief:
                stack.enter_context(locks.marked_in_use(folder / database.DATABASE))
            migrations.migrate(self.connection)
            self.results = Results(folder, self.connection)
            self.files = Files(self.results)
            self.packs = Packs(self.connection, folder, in_use=live)
            self._inodes = self._identify_files()
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()

    def transaction(self) -> AbstractContextManager[None]:
        return database.transaction(self.connection, self.folder)

    def why_gone(self) -> FolderGoneError | None:
        """SQLite goes on writing to files that have been deleted, without a word."""
        for name, now, before in zip(database.FILES, self._identify_files(), self._inodes, strict=True):
            if now != before:
                return FolderGoneError(
                    f"{self.folder / name} was deleted, moved or replaced while in use, so nothing more can be saved "
                    "there. Start again, with the folder in place or with a new one."
                )
        return None

    def _identify_files(self) -> list[int | None]:
        inodes: list[int | None] = []
        for name in database.FILES:
            try:
                inodes.append((self.folder / name).stat().st_ino)
            except OSError:
                inodes.append(None)
        return inodes

    def bind(self, model: ModelRecord, head: Head) -> None:
        """Keep what the adjusters need of the model, so that the folder works without it."""
        stored = self.results.find_model()
        if stored is None:
            self.take_up(model, head)
        elif (stored.featurizer, stored.folder) != (model.featurizer, model.folder):
            with suppress(StoreFullError):
                self.take_up(model, head)

    def take_up(self, model: ModelRecord, head: Head, kin: Sequence[str] = (), queued: int | None = None) -> None:
        """Make a model the one in use, in one transaction. `kin` share its featurizer; `queued` asked for it."""
        execute, file, before = self.connection.execute, io.BytesIO(), self.results.find_model()
        np.savez(file, **head.to_arrays())  # type: ignore[arg-type]
        about: dict[str, object] = {"classes": model.classes, "roles": model.roles, "tuning": asdict(model.tuning)}
        about |= {"featurizer": model.featurizer, "folder": model.folder, "turn": before.turn + 1 if before else 0}
        with self.transaction():
            for id in kin:
                query = "UPDATE models SET about = json_set(about, '$.featurizer', ?) WHERE id = ?"
                execute(query, (model.featurizer, id))
            execute(
                """INSERT INTO models VALUES (?, ?, ?, ?)
                ON CONFLICT (id) DO UPDATE SET precision = excluded.precision, about = excluded.about""",
                (model.id, model.precision, json.dumps(about), file.getvalue()),
            )
            if queued is not None and not command_queue.remove(self.results, queued):
                raise StoreError("the upgrade has been called off")
        self.results.refresh()

    def add_frames(self, frames: Sequence[NewFrame]) -> None:
        """Rows go in together, up to each file that has been stored before, or takes the place of one."""
        ids = json.dumps([new.record.file.id for new in frames if new.record.file])
        query = "SELECT id FROM files WHERE id IN (SELECT value FROM json_each(?))"
        known, start, file = {id for (id,) in self.connection.execute(query, (ids,))}, 0, None
        files: list[tuple[object, ...]] = []
        for at, new in enumerate(frames):
            if new.record.file is not None and new.record.file is not file:
                file = new.record.file
                if file.replaces or file.id in known:
                    self._insert(files, frames[start:at])
                    self.files.save(file)
                    start, files = at, []
                else:
                    files.append(file_values(file))
                known.add(file.id)
        self._insert(files, frames[start:])

    def _insert(self, files: Sequence[tuple[object, ...]], frames: Sequence[NewFrame]) -> None:
        rows, media, posted = [], [], []
        for key, new in enumerate(frames, self.results.row("SELECT coalesce(max(key), 0) + 1 FROM frames")[0]):
            frame = new.record
            rows.append((
                key, frame.id, frame.camera, frame.seq, frame.model, frame.file and frame.file.id, frame.number,
                _text(frame.recorded_time), frame.time_source, *answer_values(frame), frame.shift,
            ))  # fmt: skip
            if new.receipt:
                posted.append((key, *new.receipt))
            if new.features is not None or new.thumbnail:
                media.append(
                    (key, b"" if new.features is None else new.features.astype("<f2").tobytes(), new.thumbnail)
                )
        placed = self.packs.placed("media", media)
        for table, each in ("files", files), ("frames", rows), ("receipts", posted), ("media", placed):
            database.insert(self.connection, table, each)

    def cameras_behind(self) -> list[str]:
        return [name for (name,) in self.results.rows("SELECT name FROM cameras WHERE behind")]

    def save_record(self, camera: CameraRecord) -> None:
        values = (
            camera.name, camera.model, camera.adjuster, camera.max_supports, camera.frozen, camera.next_seq,
            camera.seen, camera.changed, camera.drift, json.dumps(camera.supports), json.dumps(camera.settings),
            camera.behind,
        )  # fmt: skip
        marks = ", ".join("?" * (len(values) - 1))
        # To replace the row would rewrite a page of its index too.
        query = f"UPDATE cameras SET ({CAMERA}) = ({marks}) WHERE name = ?"
        if not self.connection.execute(query, (*values[1:], camera.name)).rowcount:
            database.insert(self.connection, "cameras", [values])

    def save_camera(self, camera: CameraRecord, arrays: Arrays, saved: Saved | None) -> None:
        self.save_changes(camera, changes_of(arrays, saved))

    def save_changes(self, camera: CameraRecord, changes: Changes) -> None:
        if changes.cuts is None:
            self._park(camera)
        self.save_record(camera)
        save_state(self.connection, camera.name, changes)

    def save_snapshot(self, camera: CameraRecord, name: str, arrays: Arrays) -> None:
        save_state(self.connection, camera.name, changes_of(arrays, None), name)
        self._describe(camera, name)

    def _park(self, camera: CameraRecord) -> None:
        """A state that another featurizer's is about to replace is kept, in case that featurizer is put back."""
        stored, execute = self.results.find_camera(camera.name), self.connection.execute
        if stored is None or stored.model == camera.model:
            return
        kin = self.results.kin()
        for id in kin:
            drop_state(self.connection, camera.name, PARKED + id)
        if stored.model not in kin:
            query = "UPDATE states SET snapshot = ? WHERE camera = ? AND snapshot = ?"
            execute(query, (PARKED + stored.model, camera.name, IN_USE))
            self._describe(stored, PARKED + stored.model)

    def _describe(self, camera: CameraRecord, name: str) -> None:
        about = {
            "model": camera.model,
            "adjuster": camera.adjuster,
            "max_supports": camera.max_supports,
            "revision": self._revision(),
            "made": _now(),
        }
        self.connection.execute(
            "UPDATE states SET about = ? WHERE camera = ? AND snapshot = ?", (json.dumps(about), camera.name, name)
        )

    def set_correction(
        self, id: str, label: str | None, new_species: bool, animals: Mapping[str, int | None] | None = None
    ) -> None:
        self.connection.execute(
            "INSERT OR REPLACE INTO corrections SELECT key, ?, ?, ?, ?, ? FROM frames WHERE id = ?",
            (label, new_species, self._revision() + 1, _now(), json.dumps(animals) if animals else None, id),
        )

    def _revision(self) -> int:
        return self.results.row("SELECT coalesce(max(revision), 0) FROM corrections")[0]


def answer_values(frame: FrameRecord) -> tuple[object, ...]:
    """Return the columns of `frames` from `label` to `subjects`."""
    return (
        frame.model_label, frame.model_confidence, frame.source_label, frame.source_confidence, frame.model_uncertain,
        json.dumps(frame.top), frame.empty_probability,
        frame.box and json.dumps([round(share, 4) for share in frame.box]),
        None if frame.subjects is None else json.dumps(frame.subjects),
    )  # fmt: skip


def _text(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
