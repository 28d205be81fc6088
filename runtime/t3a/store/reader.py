"""Reads a results folder's models, labels, cameras and frames."""

import io
import json
import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from itertools import chain, repeat
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from t3a.adjusters import Head, Tuning
from t3a.base.errors import InputError, StoreError
from t3a.base.names import fold, unknown
from t3a.base.times import CAPTURE_TIMES, seconds_of
from t3a.domain.records import CameraRecord, FrameRecord, ListedLabel, ModelRecord
from t3a.model import Model
from t3a.store import database
from t3a.store.rows import CAMERA, FRAMES, frame_record

Record = TypeVar("Record")

# For a row of `frames`, its features from any of the models in a JSON list, or NULL.
FEATURES = """(SELECT features FROM (
    SELECT features, coalesce((SELECT first_model FROM first_answers WHERE first_frame = frame), frames.model) AS maker
    FROM media WHERE frame = frames.key AND length(features)
    UNION ALL SELECT features, model FROM later_features WHERE frame = frames.key
) WHERE maker IN (SELECT value FROM json_each(?)))"""


class Reader:
    """A camera is given by the name that it has now; `camera` finds that from any other."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder, self.connection = folder, connection
        self._models: dict[str, ModelRecord] = {}
        self._keys: dict[str, int] = {}
        self.heads: dict[str, Head] = {}  # by model

    def rows(self, query: str, *values: object) -> Iterator[Any]:
        with database.explained(self.folder):
            cursor = self.connection.execute(query, values)
        for size in chain((2, 8, 32), repeat(256)):  # some callers want only the first few
            with database.explained(self.folder):
                some = cursor.fetchmany(size)
            # Outside `explained`: if the caller stops early, Python 3.10 would keep the query open in a cycle there.
            yield from some
            if len(some) < size:
                return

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
        """Forget what is known of the models, the labels and the cameras' names."""
        self._models, self._keys = {}, {}
        vars(self).pop("model", None)

    def models(self) -> dict[str, ModelRecord]:
        """Return every model that the folder has had, by id, the one in use last."""
        if not self._models:
            stored = self.records(_model, "SELECT id, precision, about FROM models ORDER BY rowid")
            self._models = {one.id: one for one in stored}
        return self._models

    def find_model(self) -> ModelRecord | None:
        if not self.models() and self.row("SELECT 1 FROM cameras"):
            raise database.damaged(self.folder, "its model is missing")
        return self.model if self.models() else None

    @cached_property
    def model(self) -> ModelRecord:
        """The one in use, with the folder's labels."""
        if not self.models():
            self.find_model()
            raise StoreError(f"{self.folder} holds no results yet. Run `t3a run` on it again.")
        *_, model = self.models().values()
        listed = self.rows("SELECT name, role, scientific, becomes FROM labels ORDER BY rowid")
        return replace(model, listed=tuple(map(ListedLabel._make, listed)))

    @property
    def spellings(self) -> dict[str, str]:
        return self.model.spellings

    def model_of(self, id: str) -> ModelRecord:
        if id not in self.models():  # there has been an upgrade since this reader last looked
            self.refresh()
        return self.models()[id]

    def compatible_models(self, model: Model | None = None) -> list[str]:
        """Return the ids of the models whose features this one, by default the one in use, can read."""
        if model is None:
            return [id for id, one in self.models().items() if self.model.shares_featurizer(one)]
        known = {
            one.featurizer or id for id, one in self.models().items() if model.shares_featurizer(id, one.featurizer)
        }
        return sorted({model.id, *(id for id, one in self.models().items() if (one.featurizer or id) in known)})

    @property
    def head(self) -> Head:
        return self.head_of(self.model.id)

    def head_of(self, model: str) -> Head:
        if model not in self.heads:
            self.heads[model] = next(self.records(_head, "SELECT head FROM models WHERE id = ?", model))
        return self.heads[model]

    def key(self, camera: str) -> int:
        """Return 0 for one that is not stored."""
        if camera not in self._keys and (row := self.row("SELECT key FROM cameras WHERE name = ?", camera)):
            self._keys[camera] = row[0]
        return self._keys.get(camera, 0)

    def cameras(self) -> list[CameraRecord]:
        return list(self.records(self._camera, f"SELECT {CAMERA} FROM cameras ORDER BY name"))

    def cameras_gone(self) -> int:
        """Count those that have been removed, or merged into another."""
        return self.row(
            "SELECT coalesce(max(seq), 0) - (SELECT count(*) FROM cameras) FROM sqlite_sequence WHERE name = 'cameras'"
        )[0]

    def find_camera(self, name: str) -> CameraRecord | None:
        """By any name that it has or had, whatever the case, spacing or Unicode form."""
        query = f"""SELECT {CAMERA} FROM cameras WHERE key = coalesce(
            (SELECT key FROM cameras WHERE name = ?), (SELECT camera FROM camera_names WHERE folded = ?))"""
        name = name.encode(errors="replace").decode()
        return next(self.records(self._camera, query, name, fold(name)), None)

    def camera(self, name: str) -> CameraRecord:
        if (record := self.find_camera(name)) is None:
            raise InputError(unknown("camera", name, [record.name for record in self.cameras()]))
        return record

    def count(self) -> int:
        """Count the rows that `frames` yields."""
        return self.row("SELECT count(*) FROM frames")[0]

    def frames(self, camera: str | None = None) -> Iterator[FrameRecord]:
        """Yield rows camera by camera, each camera's in the order in which they were classified."""
        for name in [one.name for one in self.cameras()] if camera is None else [camera]:
            yield from self.frames_where("WHERE frames.camera = ? ORDER BY seq", self.key(name))

    def frames_where(self, clauses: str, *values: object) -> Iterator[FrameRecord]:
        return self.records(self._frame, f"{FRAMES} {clauses}", *values)

    def frame(self, id: str) -> FrameRecord | None:
        return next(self.frames_where("WHERE frames.id = ?", id), None) if id.isascii() else None

    def frame_at(self, camera: str, seq: int) -> FrameRecord | None:
        return next(self.frames_where("WHERE frames.camera = ? AND seq = ?", self.key(camera), seq), None)

    def frames_of(self, file: str) -> list[FrameRecord]:
        return list(self.frames_where("WHERE frames.file = ? ORDER BY number", file))

    def roots(self) -> dict[int, str]:
        """Return each import's root folder, by its key."""
        return dict(self.rows("SELECT key, root FROM imports"))

    def thumbnail(self, id: str) -> bytes | None:
        """Return a frame's JPEG, unless it failed or retention has dropped it."""
        row = self.row("SELECT thumbnail FROM media JOIN frames ON key = frame WHERE id = ?", id)
        return (row and row[0]) or None

    def features(self, id: str, models: Sequence[str] | None = None) -> np.ndarray | None:
        """Return a frame's features, float32 (d,), from one of these models, by default for the one in use.

        It has none if it failed, if retention has dropped them, or if only other featurizers have seen it.
        """

        def decode(row: Sequence[Any]) -> np.ndarray | None:
            features = None if row[0] is None else np.frombuffer(row[0], "<f2").astype(np.float32)
            return self.head.rows([features])[0] if models is None and features is not None else features

        ids = json.dumps(self.compatible_models() if models is None else models)
        return next(self.records(decode, f"SELECT {FEATURES} FROM frames WHERE id = ?", ids, id), None)

    def features_at(self, camera: str, seqs: Sequence[int]) -> dict[int, tuple[np.ndarray, float]]:
        """Return, for the frames that have features for the model in use, these and the time for adjusters."""

        def decode(row: Sequence[Any]) -> tuple[int, tuple[np.ndarray, float]]:
            seconds = seconds_of(datetime.fromisoformat(row[2])) if row[3] in CAPTURE_TIMES else math.nan
            return row[0], (np.frombuffer(row[1], "<f2").astype(np.float32), seconds)

        query = f"""SELECT seq, {FEATURES}, time, time_source FROM frames
            WHERE camera = ? AND seq IN (SELECT value FROM json_each(?))"""
        values = json.dumps(self.compatible_models()), self.key(camera), json.dumps(seqs)
        return dict(filter(None, self.records(lambda row: row[1] and decode(row), query, *values)))

    def by_class(self, model: str, values: Sequence[Record], absent: Record) -> list[Record]:
        """From what a state of `model` has for each class, to the same for those of the model in use."""
        owner = self.model_of(model)
        places = (
            dict(zip(owner.places_in(self.model), values, strict=True)) if owner.shares_featurizer(self.model) else {}
        )
        return [places.get(place, absent) for place in range(len(self.model.classes))]

    def _camera(self, row: Sequence[Any]) -> CameraRecord:
        name, model, adjuster, max_supports, frozen, next_seq, seen, changed, drift, supports, settings = row
        supports = json.loads(supports)
        if model != self.model.id:
            supports = self.by_class(model, supports, 0)
            drift *= any(supports)
        return CameraRecord(
            name, model, adjuster, max_supports, bool(frozen), next_seq, seen, changed, drift, supports,
            json.loads(settings),
        )  # fmt: skip

    def _frame(self, row: Sequence[Any]) -> FrameRecord:
        return frame_record(row, self.model)


def _model(row: Sequence[Any]) -> ModelRecord:
    about = json.loads(row[2])
    about |= {"classes": tuple(about["classes"]), "tuning": Tuning(**about["tuning"])}
    return ModelRecord(row[0], row[1], **about)


def _head(row: Sequence[Any]) -> Head:
    return Head.from_arrays(dict(np.lib.npyio.NpzFile(io.BytesIO(row[0]))))
