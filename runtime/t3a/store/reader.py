"""Reads a results folder, while its writer runs or long after the cards are gone."""

import io
import json
import math
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from t3a.adjusters import Adjuster, Head, Tuning, make_adjuster
from t3a.base.errors import InputError, StoreError
from t3a.base.names import unknown
from t3a.base.times import CAPTURE_TIMES, seconds_of, shifted
from t3a.media.box import Box, Species
from t3a.model import Model
from t3a.store import database, migrations, packs
from t3a.store.adjuster_state import IN_USE, PARKED, State, load_state
from t3a.store.records import CameraRecord, FileRecord, FirstAnswer, FrameRecord, ModelRecord, Subject

Record = TypeVar("Record")

FILE = """files.camera, path, fingerprint, import, files.time, files.time_source, status, error, video, frame_rate,
    files.id, digest, stamp"""
FRAMES = f"""
    SELECT frames.id, frames.camera, seq, model, frames.time, frames.time_source, frames.label, confidence,
        source_label, source_confidence, uncertain, top, empty_probability, number, root, corrections.label,
        new_species, box, subjects, animals, shift, first_model, first_label, first_confidence, first_source_label,
        {FILE}
    FROM frames
    LEFT JOIN files ON files.id = frames.file
    LEFT JOIN imports ON imports.key = files.import
    LEFT JOIN corrections ON corrections.frame = frames.key
    LEFT JOIN first_answers ON first_frame = frames.key
"""
# For a row of `frames`, its features from any of the models in a JSON list, or NULL.
FEATURES = f"""(SELECT {packs.content("features")} FROM (
    SELECT features, coalesce((SELECT first_model FROM first_answers WHERE first_frame = frame), frames.model) AS maker
    FROM media WHERE frame = frames.key AND length(features)
    UNION ALL SELECT features, model FROM later_features WHERE frame = frames.key
) WHERE maker IN (SELECT value FROM json_each(?)))"""


class Results:
    """The queries that outputs are built from. `open` gives a view of one moment, whatever is written meanwhile."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.connection = connection
        self._models: dict[str, ModelRecord] = {}

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> "Results":
        results = cls.latest(folder)
        results.connection.execute("BEGIN")
        return results

    @classmethod
    def latest(cls, folder: str | os.PathLike[str]) -> "Results":
        """Like `open`, but each query sees the latest commit. An older format is read as it is, and stays so."""
        connection = database.connect(Path(folder))
        with database.explained(Path(folder)):
            if migrations.version(connection) < migrations.FORMAT:
                migrations.present_as_current(connection)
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
        for size in chain((8, 32), repeat(256)):  # some callers want only the first few
            with database.explained(self.folder):
                some = cursor.fetchmany(size)
            if not some:
                return
            # Outside `explained`: if the caller stops early, Python 3.10 would keep the query open in a cycle there.
            yield from some

    def row(self, query: str, *values: object) -> Any:
        with database.explained(self.folder):
            return self.connection.execute(query, values).fetchone()

    def records(self, decode: Callable[[Any], Record], query: str, *values: object) -> Iterator[Record]:
        for row in self.rows(query, *values):
            try:
                record = decode(row)
            except database.UNDECODABLE as error:
                raise database.damaged(self.folder, f"a row cannot be read: {error}") from error
            yield record

    def refresh(self) -> None:
        """Forget what is known of the models, after an upgrade."""
        self._models = {}
        for name in ("model", "head"):
            vars(self).pop(name, None)

    def models(self) -> dict[str, ModelRecord]:
        """Return every model that the folder has had, by id, its first one first."""
        if not self._models:
            stored = list(self.records(_model, "SELECT id, precision, about FROM models ORDER BY rowid"))
            roles = {name: one.role_of(name) for one in sorted(stored, key=lambda m: m.turn) for name in one.classes}
            self._models = {
                one.id: replace(one, former={name: roles[name] for name in sorted(roles.keys() - set(one.classes))})
                for one in stored
            }
        return self._models

    def find_model(self) -> ModelRecord | None:
        """Return the model in use."""
        model = max(self.models().values(), key=lambda one: one.turn, default=None)
        if model is None and self.row("SELECT 1 FROM cameras"):
            raise database.damaged(self.folder, "its model is missing")
        return model

    def model_of(self, id: str) -> ModelRecord:
        if id not in self.models():  # there has been an upgrade since this reader last looked
            self.refresh()
        return self.models()[id]

    def kin(self, model: Model | None = None) -> list[str]:
        """Return the ids of the models whose features this one, by default the one in use, can read."""
        if model is None:
            return [id for id, one in self.models().items() if self.model.shares_featurizer(one)]
        known = {
            one.featurizer or id for id, one in self.models().items() if model.shares_featurizer(id, one.featurizer)
        }
        return sorted({model.id, *(id for id, one in self.models().items() if (one.featurizer or id) in known)})

    @cached_property
    def model(self) -> ModelRecord:
        if (model := self.find_model()) is None:
            raise StoreError(f"{self.folder} holds no results yet. Run `t3a run` on it again.")
        return model

    @cached_property
    def head(self) -> Head:
        return self.head_of(self.model.id)

    def head_of(self, model: str) -> Head:
        return next(self.records(_head, "SELECT head FROM models WHERE id = ?", model))

    def cameras(self) -> list[CameraRecord]:
        return list(self.records(self._camera, "SELECT * FROM cameras ORDER BY name"))

    def find_camera(self, name: str) -> CameraRecord | None:
        return next(self.records(self._camera, "SELECT * FROM cameras WHERE name = ?", name), None)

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
            return self.records(self._frame, f"{FRAMES} WHERE seq >= ? ORDER BY frames.camera, seq", start)
        return self.records(self._frame, f"{FRAMES} WHERE frames.camera = ? AND seq >= ? ORDER BY seq", camera, start)

    def frames_where(self, clauses: str, *values: object) -> Iterator[FrameRecord]:
        return self.records(self._frame, f"{FRAMES} {clauses}", *values)

    def frame(self, id: str) -> FrameRecord | None:
        return next(self.records(self._frame, f"{FRAMES} WHERE frames.id = ?", id), None) if id.isascii() else None

    def frame_at(self, camera: str, seq: int) -> FrameRecord | None:
        return next(self.records(self._frame, f"{FRAMES} WHERE frames.camera = ? AND seq = ?", camera, seq), None)

    def frames_of(self, file: str) -> list[FrameRecord]:
        return list(self.records(self._frame, f"{FRAMES} WHERE frames.file = ? ORDER BY number", file))

    def corrected_since(self, camera: str, revision: int) -> list[int]:
        """Return the `seq` of the camera's frames whose corrections were made, changed or withdrawn later."""
        query = "SELECT seq FROM corrections CROSS JOIN frames ON frames.key = frame WHERE revision > ? AND camera = ?"
        return [seq for (seq,) in self.rows(query, revision, camera)]

    def roots(self) -> dict[int, str]:
        """Return each import's root folder, by its key."""
        return dict(self.rows("SELECT key, root FROM imports"))

    def thumbnail(self, id: str) -> bytes | None:
        """Return a frame's JPEG, unless it failed or retention has dropped it."""
        row = self.row(f"SELECT {packs.content('thumbnail')} FROM media JOIN frames ON key = frame WHERE id = ?", id)
        return row[0] if row else None

    def features(self, id: str, kin: Sequence[str] | None = None) -> np.ndarray | None:
        """Return a frame's features, float32 (d,), from one of the models `kin`, by default for the one in use.

        It has none if it failed, if retention has dropped them, or if only other featurizers have seen it.
        """

        def decode(row: Sequence[Any]) -> np.ndarray | None:
            features = None if row[0] is None else np.frombuffer(row[0], "<f2").astype(np.float32)
            return self.head.rows([features])[0] if kin is None and features is not None else features

        models = json.dumps(self.kin() if kin is None else kin)
        return next(self.records(decode, f"SELECT {FEATURES} FROM frames WHERE id = ?", models, id), None)

    def features_at(self, camera: str, seqs: Sequence[int], kin: Sequence[str]) -> dict[int, tuple[np.ndarray, float]]:
        """Return, for the frames that have features from one of the models `kin`, these and the time for adjusters."""

        def decode(row: Sequence[Any]) -> tuple[int, tuple[np.ndarray, float]]:
            seconds = seconds_of(datetime.fromisoformat(row[2])) if row[3] in CAPTURE_TIMES else math.nan
            return row[0], (np.frombuffer(row[1], "<f2").astype(np.float32), seconds)

        query = f"""SELECT seq, {FEATURES}, time, time_source FROM frames
            WHERE camera = ? AND seq IN (SELECT value FROM json_each(?))"""
        found = self.records(lambda row: row[1] and decode(row), query, json.dumps(kin), camera, json.dumps(seqs))
        return dict(filter(None, found))

    def replay(self, adjuster: Adjuster, camera: str, seqs: range, kin: Sequence[str]) -> None:
        """Have an adjuster learn from the stored features of a camera's frames."""
        for seq, (row, seconds) in sorted(self.features_at(camera, list(seqs), kin).items()):
            adjuster.step(row[None], [seconds], ids=[seq])

    def snapshots(self, camera: str, *, parked: bool = False) -> dict[str, dict[str, Any]]:
        """Say of each its adjuster, M, model and revision: of those that users saved, or else of those `parked`."""
        query = "SELECT snapshot, about FROM states WHERE camera = ? AND snapshot != ? ORDER BY snapshot"
        first = {"model": next(iter(self.models()), "")}  # format 1 did not say
        found = self.records(lambda row: (row[0], first | json.loads(row[1])), query, camera, IN_USE)
        return {name: about for name, about in found if name.startswith(PARKED) == parked}

    def adjuster(self, camera: CameraRecord, snapshot: str = IN_USE) -> tuple[Adjuster, State]:
        """Rebuild a camera's adjuster as of its last row, for `camera.model`. Also returns the arrays as saved."""
        try:
            tuning = self.model_of(camera.model).tuning
            head = self.head if camera.model == self.model.id else self.head_of(camera.model)
            adjuster = make_adjuster(camera.adjuster, head, tuning, max_supports=camera.max_supports)
            with database.explained(self.folder):
                arrays = load_state(self.connection, camera.name, snapshot)
            adjuster.load_state(arrays)
            if camera.behind and snapshot == IN_USE:
                self.replay(adjuster, camera.name, range(camera.next_seq - camera.behind, camera.next_seq), self.kin())
        except database.UNDECODABLE as error:
            raise StoreError(
                f"the saved state of camera {camera.name!r} in {self.folder} is damaged: {error}. "
                "`t3a streams RESULTS restore CAMERA SNAPSHOT` goes back to a snapshot, and `reset` starts it afresh."
            ) from error
        return adjuster, arrays

    def supports(self, camera: str, *, saved: bool = False) -> dict[str, list[int]]:
        """Return, by class name, the `seq` of each frame that the camera's adjuster keeps as a support.

        With `saved`, those of its saved state, which may be `behind` its rows.
        """
        record = replace(self.camera(camera), behind=0) if saved else self.camera(camera)
        kept = self._by_class(record.model, self.adjuster(record)[0].support_ids())
        return {name: kept.get(name, []) for name in self.model.classes}

    def _by_class(self, model: str, values: Sequence[Record]) -> dict[str, Record]:
        """Name what a state of `model` has for each class. Beside another featurizer, it counts for nothing."""
        owner = self.model_of(model)
        return dict(zip(owner.classes, values, strict=True)) if owner.shares_featurizer(self.model) else {}

    def _camera(self, row: Sequence[Any]) -> CameraRecord:
        name, model, adjuster, max_supports, frozen, next_seq, seen, changed, drift, supports, settings, behind = row
        supports = json.loads(supports)
        if model != self.model.id:
            counts = self._by_class(model, supports)
            supports, drift = [counts.get(label, 0) for label in self.model.classes], drift if counts else 0.0
        return CameraRecord(
            name, model, adjuster, max_supports, bool(frozen), next_seq, seen, changed, drift, supports,
            json.loads(settings), behind,
        )  # fmt: skip

    def _frame(self, row: Sequence[Any]) -> FrameRecord:
        id, camera, seq, model, time, time_source, label, confidence, source_label, source_confidence = row[:10]
        uncertain, top, empty_probability, number, root, correction, new_species, box, subjects, named = row[10:20]
        shift, file = row[20], None if row[25] is None else file_record(row[25:])
        if file and shift:
            file = replace(file, time=shifted(file.time, shift))
        return FrameRecord(
            id, camera, seq, model, shifted(_time(time), shift), time_source, label, confidence, source_label,
            source_confidence,
            bool(uncertain), tuple(map(tuple, json.loads(top))) if top else (), empty_probability, number,
            file, root, correction, bool(new_species) and correction not in self.model.labels,
            Box(*json.loads(box)) if box else None,
            None if subjects is None else _subjects(subjects, label, correction, self.model),
            json.loads(named) if named else {}, shift, FirstAnswer(*row[21:25]) if row[21] else None,
        )  # fmt: skip


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _model(row: Sequence[Any]) -> ModelRecord:
    about = json.loads(row[2])
    return ModelRecord(
        row[0], row[1], tuple(about["classes"]), about["roles"], Tuning(**about["tuning"]), about.get("featurizer"),
        about.get("folder"), about.get("turn", 0),
    )  # fmt: skip


def _head(row: Sequence[Any]) -> Head:
    return Head.from_arrays(dict(np.lib.npyio.NpzFile(io.BytesIO(row[0]))))


def file_record(row: Sequence[Any]) -> FileRecord:
    camera, path, fingerprint, import_key, time, time_source, status, error, video, *rest = row
    return FileRecord(
        camera, path, fingerprint, import_key, _time(time), time_source, status, error, bool(video), *rest
    )


def _subjects(text: str, label: str, correction: str | None, model: ModelRecord) -> tuple[Subject, ...] | None:
    """A correction relabels the boxes that gave the frame its label. Empty takes all of them away."""
    subjects = [
        Subject(Box(*box), role, score, tuple(map(tuple, top)), tuple(Species(*one) for its in told for one in its))
        for box, role, score, top, *told in json.loads(text)
    ]
    if correction is None:
        return tuple(subjects)
    if (role := model.role_of(correction)) == "empty":
        return ()
    reviewed = (
        Subject(one.box, role, one.score, ((correction, 1.0),)) if one.label == label else one for one in subjects
    )
    return tuple(reviewed) or None  # what the detector missed has no box
