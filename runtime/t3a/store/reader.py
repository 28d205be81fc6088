"""Reads a results folder, while its writer runs or long after the cards are gone."""

import io
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from t3a.adjusters import Adjuster, Head, Tuning, make_adjuster
from t3a.errors import InputError, StoreError
from t3a.store import database
from t3a.store.arrays import IN_USE, load_state
from t3a.store.records import CameraRecord, FileRecord, FrameRecord, ModelRecord
from t3a.text.names import unknown

FILE = "files.camera, path, fingerprint, import, files.time, files.time_source, status, error, video, frame_rate"
FRAMES = f"""
    SELECT frames.id, frames.camera, seq, model, frames.time, frames.time_source, frames.label, confidence,
        source_label, source_confidence, uncertain, top, empty_probability, number, root, corrections.label,
        new_species, {FILE}
    FROM frames
    LEFT JOIN files ON files.id = frames.file
    LEFT JOIN imports ON imports.key = files.import
    LEFT JOIN corrections ON corrections.frame = frames.key
"""


class Results:
    """The queries that outputs are built from. `open` gives a view of one moment, whatever is written meanwhile."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.connection = connection

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Results":
        connection = database.connect(Path(folder))
        connection.execute("BEGIN")
        return cls(Path(folder), connection)

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> "Results":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        with database.explained(self.folder):
            cursor = self.connection.execute(query, values)
        while True:
            with database.explained(self.folder):
                some = cursor.fetchmany(256)
            if not some:
                return
            # Outside `explained`: if the caller stops early, Python 3.10 would keep the query open in a cycle there.
            yield from some

    def row(self, query: str, *values: object) -> Any:
        with database.explained(self.folder):
            return self.connection.execute(query, values).fetchone()

    @cached_property
    def model(self) -> ModelRecord:
        row = self.row("SELECT id, precision, about FROM models")
        if row is None:
            raise StoreError(f"{self.folder} holds no results yet. Run `t3a run` on it again.")
        about = json.loads(row[2])
        return ModelRecord(row[0], row[1], tuple(about["classes"]), about["roles"], Tuning(**about["tuning"]))

    @cached_property
    def head(self) -> Head:
        (data,) = self.row("SELECT head FROM models WHERE id = ?", self.model.id)
        with np.load(io.BytesIO(data)) as arrays:
            return Head.from_arrays(dict(arrays))

    def cameras(self) -> list[CameraRecord]:
        return [_camera(row) for row in self.rows("SELECT * FROM cameras ORDER BY name")]

    def find_camera(self, name: str) -> CameraRecord | None:
        row = self.row("SELECT * FROM cameras WHERE name = ?", name)
        return _camera(row) if row else None

    def camera(self, name: str) -> CameraRecord:
        if (record := self.find_camera(name)) is None:
            raise InputError(unknown("camera", name, [record.name for record in self.cameras()]))
        return record

    def count(self) -> int:
        """Count the rows that `frames` yields."""
        return self.row("SELECT count(*) FROM frames")[0]

    def frames(self, camera: str | None = None, start: int = 0) -> Iterator[FrameRecord]:
        """Yield rows camera by camera, each camera's in the order in which they were classified, from `seq` `start`."""
        if camera is None:
            return map(_frame, self.rows(f"{FRAMES} WHERE seq >= ? ORDER BY frames.camera, seq", start))
        return map(_frame, self.rows(f"{FRAMES} WHERE frames.camera = ? AND seq >= ? ORDER BY seq", camera, start))

    def frame(self, id: str) -> FrameRecord | None:
        row = self.row(f"{FRAMES} WHERE frames.id = ?", id)
        return _frame(row) if row else None

    def frame_at(self, camera: str, seq: int) -> FrameRecord | None:
        row = self.row(f"{FRAMES} WHERE frames.camera = ? AND seq = ?", camera, seq)
        return _frame(row) if row else None

    def files(self, camera: str) -> Iterator[FileRecord]:
        return map(_file, self.rows(f"SELECT {FILE} FROM files WHERE camera = ?", camera))

    def roots(self) -> dict[int, str]:
        """Return each import's root folder, by its key."""
        return dict(self.rows("SELECT key, root FROM imports"))

    def thumbnail(self, id: str) -> bytes | None:
        """Return a frame's JPEG, unless it failed or retention has dropped it."""
        row = self.row("SELECT thumbnail FROM media JOIN frames ON frames.key = media.frame WHERE id = ?", id)
        return row[0] if row else None

    def features(self, id: str) -> np.ndarray | None:
        """Return a frame's float16 features (d,), unless it failed or retention has dropped them."""
        row = self.row("SELECT features FROM media JOIN frames ON frames.key = media.frame WHERE id = ?", id)
        return np.frombuffer(row[0], "<f2") if row else None

    def snapshots(self, camera: str) -> dict[str, dict[str, Any]]:
        query = "SELECT snapshot, about FROM states WHERE camera = ? AND snapshot != ? ORDER BY snapshot"
        return {name: json.loads(about) for name, about in self.rows(query, camera, IN_USE)}

    def adjuster(self, camera: CameraRecord, snapshot: str = IN_USE) -> tuple[Adjuster, Mapping[str, np.ndarray]]:
        """Rebuild a camera's adjuster. Also returns the arrays that it was built from."""
        adjuster = make_adjuster(camera.adjuster, self.head, self.model.tuning, max_supports=camera.max_supports)
        try:
            with database.explained(self.folder):
                arrays = load_state(self.connection, camera.name, snapshot)
            adjuster.load_state(arrays)
        except ValueError as error:
            raise StoreError(
                f"cannot load the state of camera {camera.name!r} from {self.folder}: {error}. "
                "`t3a streams RESULTS reset CAMERA` starts it afresh."
            ) from error
        return adjuster, arrays

    def supports(self, camera: str) -> dict[str, list[int]]:
        """Return, by class name, the `seq` of each frame that the camera's adjuster keeps as a support."""
        adjuster, _ = self.adjuster(self.camera(camera))
        return dict(zip(self.model.classes, adjuster.support_ids(), strict=True))


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _camera(row: Sequence[Any]) -> CameraRecord:
    name, model, adjuster, max_supports, frozen, next_seq, seen, changed, drift, supports, settings = row
    return CameraRecord(
        name, model, adjuster, max_supports, bool(frozen), next_seq, seen, changed, drift,
        json.loads(supports), json.loads(settings),
    )  # fmt: skip


def _file(row: Sequence[Any]) -> FileRecord:
    camera, path, fingerprint, import_key, time, time_source, status, error, video, frame_rate = row
    return FileRecord(
        camera, path, fingerprint, import_key, _time(time), time_source, status, error, bool(video), frame_rate
    )


def _frame(row: Sequence[Any]) -> FrameRecord:
    id, camera, seq, model, time, time_source, label, confidence, source_label, source_confidence = row[:10]
    uncertain, top, empty_probability, number, root, correction, new_species = row[10:17]
    return FrameRecord(
        id, camera, seq, model, _time(time), time_source, label, confidence, source_label, source_confidence,
        bool(uncertain), tuple(map(tuple, json.loads(top))) if top else (), empty_probability, number,
        _file(row[17:]) if row[17] is not None else None, root, correction, bool(new_species),
    )  # fmt: skip
