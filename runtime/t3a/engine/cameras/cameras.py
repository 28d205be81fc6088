"""Steps each camera through its frames, and hands the rows and the state that they led to over for a commit."""

import copy
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from t3a.adjusters import Head
from t3a.base.errors import StoreError, T3AError
from t3a.domain.records import CameraRecord, FileRecord, ModelRecord
from t3a.engine.cameras.announcer import Announcer, Wanted
from t3a.engine.cameras.cache import Cache
from t3a.engine.cameras.camera import Answer, Camera
from t3a.engine.cameras.commands import Command, Upgrade, check_adjuster
from t3a.engine.cameras.committer import Committer, Live
from t3a.engine.cameras.model_change import relearn
from t3a.engine.cameras.pending_commit import PendingCommit
from t3a.engine.observer import Observation
from t3a.media.paths import storable, volume_of
from t3a.media.view_signature import Sight
from t3a.media.visit_picture import Kept
from t3a.store import Results, idempotency, pictures, visits
from t3a.store.adjuster_state import spare_snapshot
from t3a.store.faults import Fault, lasting_faults
from t3a.store.idempotency import Receipt
from t3a.store.outbox import Outbox
from t3a.store.reviews import reviewed_since
from t3a.store.writer import NewFrame, Writer

log = logging.getLogger(__name__)

DEFAULT_ADJUSTER = "guarded"


class ModelChangedError(T3AError):
    """An upgrade came between a frame's observation and its answer."""


class Cameras:
    """Every method may be called from any thread."""

    def __init__(
        self,
        model: ModelRecord,
        head: Head,
        writer: Writer | None,
        live: Live | None = None,
        read: Path | None = None,
        upgrade: Callable[[Upgrade], object] | None = None,
    ) -> None:
        """`read` is a results folder to resume from without a writer. `upgrade` loads another model."""
        self.model, self._upgrade, self._ready = model, upgrade, False
        self._announcers: dict[str, Announcer] = {}
        with ExitStack() as stack:
            opened = Results.latest(writer.folder) if writer else Results.open(read) if read else None
            self._results = stack.enter_context(opened) if opened else None
            for results in filter(None, (opened, writer.results if writer else None)):
                results.heads[model.id] = head  # the same arrays, so all cameras share one copy
            self.outbox = stack.enter_context(closing(Outbox(writer.folder, live.sinks))) if writer and live else None
            self._cache, self._pending = Cache(model, head, self._results), PendingCommit(self.outbox)
            self.committer = stack.enter_context(closing(Committer(writer, self._cache, self._pending, live)))
            self._memory, self.commit = self.committer.memory, self.committer.commit
            if writer:
                self.committer.start(self._take_queued)
            self._opened, self._ready = stack.pop_all(), True

    def close(self) -> None:
        self._opened.close()

    def open(self, name: str, adjuster: str | None, **settings: Any) -> str:
        """Resume a camera, or create it, and return the name that it has now. Without `adjuster`, it keeps its own."""
        self.committer.make_room(strict=False)
        with self._memory():
            if self._cache.find(name) is None:
                self._cache.start_afresh(name, adjuster or DEFAULT_ADJUSTER)
            record = self._cache.load(name).record
            check_adjuster(record, adjuster)
            if record.seen and (before := record.settings.get("crop")) != (crop := settings.get("crop", before)):
                log.warning("camera %s had the crop %s, and now has %s", name, before, crop)
            if not settings.items() <= record.settings.items():
                self._cache.change(name).record.settings.update(settings)
            return record.name

    def record(self, name: str) -> CameraRecord | None:
        with self._memory():
            return copy.copy(self._cache.find(name))

    def answer(
        self,
        name: str,
        frames: Sequence[Observation],
        min_confidence: float | None = None,
        file: FileRecord | None = None,
        *,
        picture: Callable[[], Kept | None] | None = None,
        receipt: Callable[[Answer], Receipt] | None = None,
    ) -> list[Answer]:
        """Step a camera through frames, which are committed together, each with any `receipt` that is made for it.

        `picture` makes the one that is kept of a frame, if that may be the best of a visit that is announced.
        """
        self.committer.make_room(strict=True)
        with self._memory():
            if frames[0].model not in (None, self.model.id):
                raise ModelChangedError
            camera = self._cache.change(name)
            if error := self.committer.refused.pop(name := camera.record.name, None):
                raise error
            answers = camera.answer(frames, min_confidence, file)
            if not self.committer.writer:
                return answers
            for seen, answer in zip(frames, answers, strict=True):
                features = seen.looks[0].half if seen.looks else None
                self._pending.rows.append(NewFrame(answer.row, features, seen.thumbnail, receipt and receipt(answer)))
            for seen, (row, _) in zip(frames, answers, strict=True):
                if name in self._announcers:
                    self._announcers[name].add(row, picture)
                    self._note_announced(name)
                if seen.glance is not None:
                    self._check_view(self._cache.loaded[name], seen.glance, seen.time, row.seq)
            return answers

    def faults(self) -> dict[str, list[Fault]]:
        """Return the lasting faults of each camera's view, as of the last commit."""
        with self._memory():
            return lasting_faults(self._results) if self._results else {}

    def state(self, name: str) -> dict[str, Any] | None:
        """Of a camera that watches a state, the message with which the present one started."""
        return announcer.state if (announcer := self._announcers.get(name)) else None

    def picture(self, id: str) -> bytes | None:
        """Return the best JPEG that there is of a frame that a message names."""
        with self._memory():
            kept = self._pending.best.shown.get(id) or pictures.find(self._stored, id)
            return kept.jpeg if kept else self._stored.thumbnail(id)

    def is_private(self, id: str) -> bool:
        """Whether a frame's visit is, as of the last commit. So is one of which the store knows nothing."""
        with self._memory():
            visit = (frame := self._stored.frame(id)) and visits.around(self._stored, frame)
            return not visit or visits.is_private(self._stored, visit)

    def receipt(self, name: str, key: str) -> Receipt | None:
        """Find one of a camera's receipts, whether or not it has been committed yet."""
        with self._memory():
            for new in self._pending.uncommitted():
                if new.receipt and new.receipt.key == key and new.record.camera == name:
                    return new.receipt
            return idempotency.find(self._stored, name, key)

    def record_failure(self, file: FileRecord) -> None:
        self.committer.make_room(strict=True)
        with self._memory():
            self._pending.rows.append(NewFrame(self._cache.change(file.camera).failure(file)))

    def add_import(self, root: Path, *, watched: bool = False) -> int:
        with self.committer.writing() as writer, writer.transaction():
            return writer.files.add_import(storable(str(root)), volume_of(root), watched=watched)

    def update_files(self, changes: Mapping[str, FileRecord | None]) -> None:
        with self.committer.writing() as writer:
            self.commit()
            with writer.transaction():
                writer.files.update(changes)

    def announce(self, name: str, wanted: Wanted) -> None:
        """From now on, put messages in the outbox when this camera's visits with these labels start and end."""
        if self.outbox:
            with self.committer.paused():
                with suppress(StoreError):  # which is reported, and tried again, in the background
                    self.commit(asked=False)
                record = self._cache.change(name).record
                if name in self._announcers:
                    self._announcers[name].wanted = wanted
                    self._follow(name)
                else:
                    self._announcers[name] = Announcer(record, wanted, self._stored, self.outbox, self._pending.best)
                    self._note_announced(name)

    def end_visits(self, names: Collection[str], *, if_quiet: bool = False, for_good: bool = False) -> None:
        """Tell the listeners that these cameras' visits are over."""
        with self._memory():
            for name in self._announcers.keys() & names:
                if self._announcers[name].quiet or not if_quiet:
                    self._announcers[name].end()
                    self._note_announced(name)
                if for_good:
                    del self._announcers[name]

    def teach(self, name: str, seq: int, features: np.ndarray | None, label: str | None) -> None:
        """Correct a frame that is in no store."""
        with self._memory():
            self._cache.change(name).teach(seq, features, label)

    def carry_out(self, command: Command, queued: int | None = None) -> Any:
        """Apply a command and commit it, or else raise and change nothing. `queued` is its key in the store's queue."""
        with self.committer.paused():
            value, changed = self.committer.apply(command, queued)
            if self._results:
                self._results.refresh()
            if isinstance(command, Upgrade):
                self.model = self._stored.model
                self._cache.change_model(self.model, self._stored.head)
            for name in self._announcers.keys() & (changed or self._announcers.keys()):  # or it was of the whole folder
                self._follow(name)
            return value

    def release(self, name: str) -> None:
        """Save a camera and free its memory. Without a store, it is forgotten."""
        if self.committer.usable:
            self.commit()  # most of it, while answers go on
            with self.committer.paused():
                self.commit()
                self._cache.drop(name)

    @property
    def _stored(self) -> Results:
        assert self._results
        return self._results

    def _take_queued(self, command: Command, key: int) -> None:
        if not (self._upgrade and isinstance(command, Upgrade)):
            self.carry_out(command, key)
        elif self._ready:
            self._upgrade(command)
            self.carry_out(Command(), key)

    def _follow(self, name: str) -> None:
        self._announcers[name].follow(self._cache.change(name).record)
        self._note_announced(name)

    def _note_announced(self, name: str) -> None:
        self._cache.change(name).record.settings["announced"] = self._announcers[name].started

    def _check_view(self, camera: Camera, glance: np.ndarray | Sight, time: datetime, seq: int) -> None:
        """A camera that has been moved has learned another view, so it starts afresh, with its reviews."""
        results, record = self._stored, camera.record
        begun = camera.view_in(results).see(record, glance, time, seq)
        if any(one.kind == "moved" for one in begun) and record.adjuster == DEFAULT_ADJUSTER and not record.frozen:
            camera.take_snapshot(
                spare_snapshot(results, record.name, "before-move", [one.name for one in camera.snapshots])
            )
            relearn(
                self._cache.start_afresh(record.name, record.adjuster), results, reviewed_since(results, record.name)
            )
