"""The statements that change a results folder. One writer at a time holds its lock."""

import io
import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, ExitStack, closing
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from t3a.adjusters import Head
from t3a.errors import StoreError
from t3a.store import database, locks, migrations, receipts
from t3a.store.arrays import Arrays, save_state
from t3a.store.files import Files
from t3a.store.reader import Results
from t3a.store.records import CameraRecord, FrameRecord, ModelRecord


@dataclass(frozen=True, slots=True)
class NewFrame:
    record: FrameRecord
    features: np.ndarray | None = None  # float16 (d,)
    thumbnail: bytes = b""
    receipt: receipts.Receipt | None = None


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
    """Opening one migrates the store. Every change after `bind`, those of `files` too, belongs inside `transaction`.

    A `brief` one, which others wait for, waits for nobody. Nor does it back SQLite's locks with its own, because to let
    go of those would cost its process's readers theirs.
    """

    def __init__(self, folder: Path, *, brief: bool = False) -> None:
        self.folder = folder = folder.absolute()  # the program may change its working directory
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"cannot make the results folder {folder}: {error.strerror}") from error
        with ExitStack() as stack, database.explained(folder):
            stack.enter_context(locks.write_lock(folder) if brief else locks.awaited_write_lock(folder))
            if not database.exists(folder):
                database.create(folder)
            self.connection = stack.enter_context(closing(database.connect(folder)))
            if not brief:
                stack.enter_context(locks.marked_in_use(folder / database.DATABASE))
            migrations.migrate(self.connection)
            self.results = Results(folder, self.connection)
            self.files = Files(self.results)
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
        if self.results.find_model() is None:
            file = io.BytesIO()
            np.savez(file, **head.to_arrays())  # type: ignore[arg-type]
            about = json.dumps({"classes": model.classes, "roles": model.roles, "tuning": asdict(model.tuning)})
            with self.transaction():
                values = (model.id, model.precision, about, file.getvalue())
                self.connection.execute("INSERT INTO models VALUES (?, ?, ?, ?)", values)

    def add_frames(self, frames: Iterable[NewFrame]) -> None:
        file = None
        for new in frames:
            frame = new.record
            if frame.file is not None and frame.file is not file:
                file = frame.file
                self.files.save(file)
            values = (
                frame.id, frame.camera, frame.seq, frame.model, file.id if frame.file and file else None, frame.number,
                _text(frame.recorded_time), frame.time_source, frame.model_label, frame.model_confidence,
                frame.source_label, frame.source_confidence, frame.model_uncertain, json.dumps(frame.top),
                frame.empty_probability, frame.box and json.dumps([round(share, 4) for share in frame.box]),
                None if frame.subjects is None else json.dumps(frame.subjects), frame.shift,
            )  # fmt: skip
            cursor = self.connection.execute(f"INSERT INTO frames VALUES (NULL{', ?' * len(values)})", values)
            if new.receipt:
                self.connection.execute("INSERT INTO receipts VALUES (?, ?, ?, ?)", (cursor.lastrowid, *new.receipt))
            if new.features is not None or new.thumbnail:
                features = b"" if new.features is None else new.features.astype("<f2").tobytes()
                self.connection.execute(
                    "INSERT INTO media VALUES (?, ?, ?)", (cursor.lastrowid, features, new.thumbnail)
                )

    def save_record(self, camera: CameraRecord) -> None:
        values = (
            camera.name, camera.model, camera.adjuster, camera.max_supports, camera.frozen, camera.next_seq,
            camera.seen, camera.changed, camera.drift, json.dumps(camera.supports), json.dumps(camera.settings),
        )  # fmt: skip
        self.connection.execute(f"INSERT OR REPLACE INTO cameras VALUES (?{', ?' * (len(values) - 1)})", values)

    def save_camera(self, camera: CameraRecord, arrays: Arrays, saved: Arrays | None) -> None:
        self.save_record(camera)
        save_state(self.connection, camera.name, arrays, saved)

    def save_snapshot(self, camera: CameraRecord, name: str, arrays: Arrays) -> None:
        save_state(self.connection, camera.name, arrays, None, name)
        about = {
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


def _text(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
