"""What waits in memory for a commit, and the three steps of one: take it, write it, and note how that went."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from t3a.adjusters.base import state_in_place
from t3a.domain.records import CameraRecord
from t3a.engine.cameras.best_frames import BestFrames
from t3a.engine.cameras.cache import Cache
from t3a.engine.cameras.camera import Camera, Snapshot
from t3a.media.visit_picture import Kept
from t3a.store import faults, outbox, pictures
from t3a.store.adjuster_state import Changes, changes_of
from t3a.store.faults import Change
from t3a.store.writer import NewFrame, Writer


class Part(NamedTuple):
    """One camera's."""

    camera: Camera
    record: CameraRecord
    changes: Changes
    snapshots: list[Snapshot]
    view: dict[str, bytes]
    faults: list[Change]


class Batch(NamedTuple):
    """One commit. It shares nothing that an answer changes, so it is written without a lock."""

    parts: list[Part]
    rows: list[NewFrame]
    best: dict[str, Kept]
    news: outbox.Unsaved | None

    def write(self, writer: Writer) -> None:
        for part in self.parts:
            writer.save_camera(part.record, part.changes)
            for snapshot in part.snapshots:
                writer.save_snapshot(*snapshot)
            if part.view and (view := part.camera.view):
                faults.save(writer.results, part.record.name, part.view, view.saved, part.faults)
        writer.add_frames(self.rows)
        pictures.save(writer.results, self.best)
        if self.news:
            self.news.save(writer.results)

    def of(self, part: Part) -> "Batch":
        return Batch([part], [new for new in self.rows if new.record.camera == part.record.name], {}, None)


class PendingCommit:
    """For one thread at a time."""

    def __init__(self, box: outbox.Outbox | None) -> None:
        self.rows: deque[NewFrame] = deque()
        self.best = BestFrames()
        self._outbox = box
        self._saving: list[NewFrame] = []  # the rows of the commit under way

    def uncommitted(self) -> Iterator[NewFrame]:
        return chain(self.rows, self._saving)

    @property
    def urgent(self) -> bool:
        return bool(self._outbox and self._outbox.urgent)

    def take(self, cache: Cache) -> Batch:
        """Follow it with `saved` or `failed`."""
        parts = []
        for camera in map(cache.loaded.__getitem__, sorted(cache.unsaved)):
            changes, view = changes_of(state_in_place(camera.adjuster), camera.saved), camera.view
            seen, found = (view.condition.state(), [*view.changes]) if view else ({}, [])
            parts.append(Part(camera, camera.summary(), changes, [*camera.snapshots], seen, found))
        self._saving, self.rows, cache.unsaved = [*self.rows], deque(), set()
        return Batch(parts, self._saving, dict(self.best.due), self._outbox.unsaved() if self._outbox else None)

    def failed(self, batch: Batch, cache: Cache) -> None:
        self.rows.extendleft(reversed(batch.rows))
        self._saving = []
        for part in batch.parts:
            cache.change(part.record.name)
        if self._outbox:
            self._outbox.failed()

    def saved(self, batch: Batch, cache: Cache) -> None:
        self._saving = []
        self.best.saved(batch.best)
        for camera, _, changes, snapshots, view, found in batch.parts:
            camera.saved = changes.saved
            del camera.snapshots[: len(snapshots)]
            if view and camera.view:
                camera.view.saved, camera.view.changes = view, camera.view.changes[len(found) :]
        if self._outbox:
            self._outbox.saved(batch.news)
        cache.unload()

    def drop(self, camera: str, cache: Cache) -> None:
        self.rows = deque(new for new in self.rows if new.record.camera != camera)
        cache.drop(camera)
