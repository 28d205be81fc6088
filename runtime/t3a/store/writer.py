"""The statements that change a results folder. One writer at a time holds its lock."""

import io
import json
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from t3a.adjusters import Head
from t3a.errors import StoreError
from t3a.store import database
from t3a.store.arrays import Arrays, save_state
from t3a.store.reader import Results
from t3a.store.records import CameraRecord, FileRecord, FrameRecord, ModelRecord


@dataclass(frozen=True, slots=True)
class NewFrame:
    record: FrameRecord
    features: np.ndarray | None = None  # float16 (d,)
    thumbnail: bytes = b""


class Writer:
    """All methods but `bind` and `close` belong inside `transaction`."""

    def __init__(self, folder: Path, *, create: bool = True) -> None:
        self.folder = folder
        with ExitStack() as stack:
            if create:
                try:
                    folder.mkdir(parents=True, exist_ok=True)
                except OSError as error:
                    raise StoreError(f"cannot make the results folder {folder}: {error.strerror}") from error
            else:
                database.connect(folder).close()  # so that a wrong folder is refused before a lock file is left in it
            stack.callback(database.lock(folder).close)
            self.connection = database.connect(folder, create=create)
            stack.callback(self.connection.close)
            self.results = Results(folder, self.connection)
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()

    def transaction(self) -> AbstractContextManager[None]:
        return database.transaction(self.connection, self.folder)

    def stored_model(self) -> ModelRecord | None:
        return self.results.model if self.results.row("SELECT 1 FROM models") else None

    def bind(self, model: ModelRecord, head: Head) -> None:
        """Keep what the adjusters need of the model, so that the folder works without it."""
        file = io.BytesIO()
        np.savez(file, **head.to_arrays())  # type: ignore[arg-type]
        about = json.dumps({"classes": model.classes, "roles": model.roles, "tuning": asdict(model.tuning)})
        with self.transaction():
            values = (model.id, model.precision, about, file.getvalue())
            self.connection.execute("INSERT INTO models VALUES (?, ?, ?, ?)", values)

    def add_import(self, root: str) -> int:
        cursor = self.connection.execute("INSERT INTO imports (root, started) VALUES (?, ?)", (root, _now()))
        return cursor.lastrowid or 0

    def move_files(self, files: Iterable[FileRecord], import_key: int) -> None:
        self.connection.executemany("UPDATE files SET import = ? WHERE id = ?", ((import_key, f.id) for f in files))

    def remove_failure(self, file: FileRecord) -> None:
        """Remove a failed file's rows. No other row is ever replaced."""
        self.connection.execute("DELETE FROM frames WHERE id = ? AND label IS NULL", (file.frame_id(None),))
        self.connection.execute("DELETE FROM files WHERE id = ? AND status IN ('error', 'unread')", (file.id,))

    def add_frames(self, frames: Iterable[NewFrame]) -> None:
        file = None
        for new in frames:
            frame = new.record
            if frame.file is not None and frame.file is not file:
                file = frame.file
                self._add_file(file)
            values = (
                frame.id, frame.camera, frame.seq, frame.model, file.id if frame.file and file else None, frame.number,
                _text(frame.time), frame.time_source, frame.model_label, frame.model_confidence, frame.source_label,
                frame.source_confidence, frame.model_uncertain, json.dumps(frame.top), frame.empty_probability,
            )  # fmt: skip
            cursor = self.connection.execute(f"INSERT INTO frames VALUES (NULL{', ?' * len(values)})", values)
            if new.features is not None:
                media = (cursor.lastrowid, new.features.astype("<f2").tobytes(), new.thumbnail)
                self.connection.execute("INSERT INTO media VALUES (?, ?, ?)", media)

    def _add_file(self, file: FileRecord) -> None:
        self.remove_failure(file)
        values = (
            file.id, file.camera, file.path, file.fingerprint, file.import_key, _text(file.time), file.time_source,
            file.status, file.error, file.video, file.frame_rate,
        )  # fmt: skip
        self.connection.execute(f"INSERT INTO files VALUES (?{', ?' * (len(values) - 1)})", values)

    def save_camera(self, camera: CameraRecord, arrays: Arrays, saved: Arrays | None) -> None:
        values = (
            camera.name, camera.model, camera.adjuster, camera.max_supports, camera.frozen, camera.next_seq,
            camera.seen, camera.changed, camera.drift, json.dumps(camera.supports), json.dumps(camera.settings),
        )  # fmt: skip
        self.connection.execute(f"INSERT OR REPLACE INTO cameras VALUES (?{', ?' * (len(values) - 1)})", values)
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

    def set_correction(self, id: str, label: str | None, new_species: bool) -> None:
        self.connection.execute(
            "INSERT OR REPLACE INTO corrections SELECT key, ?, ?, ?, ? FROM frames WHERE id = ?",
            (label, new_species, self._revision() + 1, _now(), id),
        )

    def corrected_since(self, camera: str, revision: int) -> list[int]:
        """Return the `seq` of the camera's frames whose corrections were made, changed or withdrawn later."""
        query = "SELECT seq FROM corrections CROSS JOIN frames ON frames.key = frame WHERE revision > ? AND camera = ?"
        return [seq for (seq,) in self.results.rows(query, revision, camera)]

    def _revision(self) -> int:
        return self.results.row("SELECT coalesce(max(revision), 0) FROM corrections")[0]


def _text(time: datetime | None) -> str | None:
    return time.isoformat() if time else None


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
