"""Steps each camera through its frames, and commits rows and the state that they led to together."""

import copy
import json
import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from t3a.adjusters import Head
from t3a.base.errors import InputError, StoreBusyError, StoreError, StoreFullError, T3AError
from t3a.domain.records import CameraRecord, FileRecord, ModelRecord
from t3a.engine.cameras.announcer import Announcer, Wanted
from t3a.engine.cameras.cache import Cache
from t3a.engine.cameras.camera import Answer, Camera
from t3a.engine.cameras.commands import Command, RenameLabel, Upgrade, check_adjuster
from t3a.engine.cameras.commit_thread import COMMIT_SECONDS, POLL_SECONDS, CommitThread
from t3a.engine.cameras.model_change import relearn
from t3a.engine.cameras.pending_commit import Batch, PendingCommit
from t3a.engine.observer import Observation
from t3a.media.paths import storable, volume_of
from t3a.media.view_signature import Sight
from t3a.media.visit_picture import Kept
from t3a.store import Results, command_queue, idempotency, pictures, visits
from t3a.store.adjuster_state import spare_snapshot
from t3a.store.database import RefusedRowError
from t3a.store.faults import Fault, lasting_faults
from t3a.store.idempotency import Receipt
from t3a.store.outbox import Outbox
from t3a.store.retention import Retention
from t3a.store.reviews import reviewed_since
from t3a.store.writer import FolderGoneError, NewFrame, Writer

log = logging.getLogger(__name__)

DEFAULT_ADJUSTER = "guarded"
COMMIT_FRAMES = 1000  # waiting rows that bring the next commit forward
MAX_WAITING = 5000  # rows kept in memory while the disk lags behind, or cannot be written


@dataclass(frozen=True)
class Live:
    """For cameras that cannot wait: while the store cannot be written they go on, and the oldest waiting rows go."""

    sinks: Sequence[str]  # of the messages that announce visits
    commit_seconds: float = COMMIT_SECONDS


class ModelChangedError(T3AError):
    """An upgrade came between a frame's observation and its answer."""


class Cameras:
    """Every method may be called from any thread. Without a writer, nothing is stored and nothing is unloaded.

    One lock guards what is in memory, and another the writer. A commit holds the first only to copy what it will write,
    so answers do not wait for the disk. Whoever needs both takes the writer's first.
    """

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
        self.model = model
        self.write_error: StoreError | None = None  # why the last commit failed
        self.retention: Retention | None = None
        self._writer, self._live, self._process = writer, live, os.getpid()
        self._memory_lock, self._writer_lock = threading.RLock(), threading.RLock()
        self._announcers: dict[str, Announcer] = {}
        self._refused: dict[str, StoreError] = {}  # by camera, until someone has been told
        self._closed, self._upgrade = False, upgrade or self.carry_out
        self._thread: CommitThread | None = None
        with ExitStack() as stack:
            opened = Results.latest(writer.folder) if writer else Results.open(read) if read else None
            self._results = stack.enter_context(opened) if opened else None
            for results in filter(None, (opened, writer.results if writer else None)):
                results.heads[model.id] = head  # the same arrays, so all cameras share one copy
            self._cache = Cache(model, head, self._results)
            self.outbox = stack.enter_context(closing(Outbox(writer.folder, live.sinks))) if writer and live else None
            self._pending = PendingCommit(self.outbox)
            if writer:
                self._catch_up(writer)
                self._apply_queued(upgrades=upgrade is None)  # an owner is not ready for one yet
                on_time = partial(self.commit, defer=bool(live), asked=False)
                self._thread = CommitThread(on_time, self._tend, live.commit_seconds if live else COMMIT_SECONDS)
            self._opened = stack.pop_all()

    @property
    def failure(self) -> Exception | None:
        """What has gone wrong in the background, other than a commit that may yet succeed."""
        return self._thread.failure if self._thread else None

    def check_open(self) -> None:
        if self._closed:
            raise InputError("the runtime is closed; open a new one")
        if self._writer and os.getpid() != self._process:
            raise InputError(
                "this runtime and its results folder belong to the parent process; open one after the fork"
            )

    def open(self, name: str, adjuster: str | None, **settings: Any) -> str:
        """Resume a camera, or create it, and return the name that it has now. Without `adjuster`, it keeps its own."""
        self._make_room(strict=False)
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
        self._make_room(strict=True)
        with self._memory():
            if frames[0].model not in (None, self.model.id):
                raise ModelChangedError
            camera = self._cache.answering(name)
            if error := self._refused.pop(name := camera.record.name, None):
                raise error
            answers = camera.answer(frames, min_confidence, file)
            if not self._writer:
                return answers
            for seen, answer in zip(frames, answers, strict=True):
                features = seen.looks[0].half if seen.looks else None
                self._pending.rows.append(NewFrame(answer.row, features, seen.thumbnail, receipt and receipt(answer)))
            for seen, (row, _) in zip(frames, answers, strict=True):
                if name in self._announcers:
                    self._announcers[name].add(row, picture)
                if seen.glance is not None:
                    self._check_view(self._cache.loaded[name], seen.glance, seen.time, row.seq)
            return answers

    def glance(self, name: str, glance: np.ndarray, time: datetime) -> None:
        """Check a camera's view for faults, in a frame that is not classified. Its last row stands in for it."""
        with self._memory():
            camera = self._cache.load(name)
            if self._writer and camera.view_in(self._stored).condition.due(time):
                self._check_view(self._cache.answering(name), glance, time, camera.record.next_seq - 1)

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
        self._make_room(strict=True)
        with self._memory():
            self._pending.rows.append(NewFrame(self._cache.change(file.camera).failure(file)))

    def add_import(self, root: Path, *, watched: bool = False) -> int:
        with self._writing() as writer, writer.transaction():
            return writer.files.add_import(storable(str(root)), volume_of(root), watched=watched)

    def update_files(self, changes: Mapping[str, FileRecord | None]) -> None:
        with self._writing() as writer:
            self.commit()
            with writer.transaction():
                writer.files.update(changes)

    def retain(self, max_size: int | None, max_age: float | None) -> None:
        """From now on, give up live cameras' oldest frames in the background, to stay within bytes and seconds."""
        with self._writing() as writer:
            self.retention = Retention(writer, max_size, max_age)

    def trim(self) -> bool:
        """Take one short step of that. Returns whether there was one to take."""
        if not self.retention:
            return False
        with self._writing():
            if self.retention.due():
                with suppress(StoreFullError):  # which this step may mend
                    self.commit(asked=False)
            return self.retention.step()

    def announce(self, name: str, wanted: Wanted) -> None:
        """From now on, put messages in the outbox when this camera's visits with these labels start and end."""
        if self.outbox:
            with self.paused():
                with suppress(StoreError):  # which is reported, and tried again, in the background
                    self.commit(asked=False)
                record = self._cache.answering(name).record
                if name in self._announcers:
                    self._announcers[name].wanted = wanted
                    self._announcers[name].follow(record)
                else:
                    self._announcers[name] = Announcer(record, wanted, self._stored, self.outbox, self._pending.best)

    def end_visits(self, names: Collection[str], *, if_quiet: bool = False, for_good: bool = False) -> None:
        """Tell the listeners that these cameras' visits are over."""
        with self._memory():
            for name in self._announcers.keys() & names:
                if self._announcers[name].quiet or not if_quiet:
                    self._announcers[name].end()
                    self._cache.answering(name).record.settings["announced"] = None
                if for_good:
                    del self._announcers[name]

    def teach(self, name: str, seq: int, features: np.ndarray | None, label: str | None) -> None:
        """Correct a frame that is in no store."""
        with self._memory():
            self._cache.change(name).teach(seq, features, label)

    def carry_out(self, command: Command, queued: int | None = None) -> Any:
        """Apply a command and commit it, or else raise and change nothing. `queued` is its key in the store's queue."""
        with self.paused():
            if not (writer := self._writer):
                return command.apply(self._cache, writer)  # type: ignore[arg-type]
            self._pending.best.settle()  # so that a frame which is reviewed has its picture
            self.commit(asked=False)
            batch = None
            try:
                with writer.transaction():
                    value = command.apply(self._cache, writer)
                    (batch := self._take()).write(writer)
                    if queued is not None:
                        command_queue.answer(writer.results, queued, json.dumps([None, value]))
            except BaseException:
                for name in [*self._cache.unsaved, *(part.record.name for part in (batch.parts if batch else ()))]:
                    self._cache.drop(name)
                raise
            self._pending.saved(batch, self._cache)
            self._stored.refresh()
            changed = (
                set(self._announcers) if isinstance(command, RenameLabel) else {one.record.name for one in batch.parts}
            )
            if isinstance(command, Upgrade):
                self.model, changed = self._stored.model, set(self._announcers)
                self._cache = Cache(self.model, self._stored.head, self._results)
            for name in changed & self._announcers.keys():
                self._announcers[name].follow(self._cache.answering(name).record)
            return value

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No other thread gets an answer or commits meanwhile."""
        self.check_open()
        with self._writer_lock, self._memory():
            yield

    def release(self, name: str) -> None:
        """Save a camera and free its memory. Without a store, it is forgotten."""
        if self._closed or (self._writer and os.getpid() != self._process):
            return
        with self._writer_lock:
            self.commit()
            with self._memory():
                if not (self._writer and name in self._cache.unsaved):  # another thread may have used it since
                    self._cache.drop(name)

    def commit(self, *, defer: bool = False, asked: bool = True) -> None:
        """Write the waiting rows and the state that goes with them. If the disk fails, they wait for the next try.

        With `defer`, saved state may fall behind its rows. One that is `asked` for raises what
        has kept any camera's rows out of the store since the last.
        """
        self.check_open()
        if self._writer:
            with self._writing() as writer:
                self._commit(writer, defer=defer, asked=asked)

    def close(self) -> None:
        if self._thread:
            self._thread.stop()
        with self._writer_lock:
            with self._memory_lock:
                if self._closed:
                    return
                self._closed = True  # first, so that no frame is answered after the last commit
                self._pending.best.settle()
            with self._opened:
                if self._writer:
                    self._commit(self._writer, defer=False, asked=True)
            self._cache.loaded.clear()

    @property
    def _stored(self) -> Results:
        assert self._results
        return self._results

    @contextmanager
    def _memory(self) -> Iterator[None]:
        self.check_open()  # before the lock, which a fork may have copied while it was held
        with self._memory_lock:
            self.check_open()
            yield

    @contextmanager
    def _writing(self) -> Iterator[Writer]:
        assert self._writer
        with self._writer_lock:
            self.check_open()
            yield self._writer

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

    def _take(self, *, defer: bool = False) -> Batch:
        for name in self._announcers.keys() & self._cache.unsaved:
            self._cache.loaded[name].record.settings["announced"] = self._announcers[name].started
        return self._pending.take(self._cache, defer=defer)

    def _commit(self, writer: Writer, *, defer: bool, asked: bool) -> None:
        with self._memory_lock:
            batch = self._take(defer=defer)
        try:
            try:
                if any(batch):
                    with writer.transaction():
                        batch.write(writer)
            except RefusedRowError:
                batch = self._write_apart(writer, batch)
            writer.check_files()
        except BaseException as error:
            with self._memory_lock:
                self._pending.failed(batch, self._cache)
                self.write_error = error if isinstance(error, StoreError) else self.write_error
            raise
        with self._memory_lock:
            self._pending.saved(batch, self._cache)
            self.write_error = None
            if asked and self._refused:
                raise self._refused.popitem()[1]

    def _write_apart(self, writer: Writer, batch: Batch) -> Batch:
        """Save all but the cameras whose rows the store refuses. Those go back to their last commit."""
        refused = {}
        with writer.transaction():
            for part in batch.parts:
                try:
                    with writer.savepoint():
                        batch.of(part).write(writer)
                except RefusedRowError as error:
                    log.error("camera %s: %s", part.record.name, error)
                    refused[part.record.name] = error
            batch._replace(parts=[], rows=[]).write(writer)
        with self._memory_lock:
            self._refused |= refused
            for name in refused:
                self._pending.drop(name, self._cache)
        return batch

    def _catch_up(self, writer: Writer) -> None:
        """After a crash, save the state of the cameras that were behind, before anything else can change."""
        for name in writer.cameras_behind():
            with suppress(StoreError):  # a damaged one is named when it is used, and a full disk by the next commit
                self._cache.load(name)
                self.commit()

    def _make_room(self, *, strict: bool) -> None:
        """Only when the background commits have fallen far behind, or fail, does the caller wait for one."""
        if not self._thread:
            return
        self.check_open()
        waiting, fullness = len(self._pending.rows), self._cache.fullness
        if self.write_error and (self._live or not strict):
            with self._memory():
                while self._live and len(self._pending.rows) >= MAX_WAITING:
                    self._pending.rows.popleft()
        elif self.write_error or waiting >= MAX_WAITING or fullness > 1:
            with suppress(*[StoreError] * bool(self._live)):
                self.commit(asked=False)
        elif waiting >= COMMIT_FRAMES or fullness > 0.8:
            self._thread.hurry()

    def _tend(self) -> None:
        """What is due between commits."""
        assert self._writer
        try:
            self._writer.check_files()
        except FolderGoneError as error:
            self.write_error = error
            raise
        if self.outbox and self.outbox.urgent:
            self.commit(defer=True, asked=False)
        if not self.write_error:
            self._apply_queued()
        until = time.monotonic() + POLL_SECONDS
        with suppress(StoreFullError, StoreBusyError):  # which the next commit reports
            while self.trim() and time.monotonic() < until:
                pass

    def _apply_queued(self, *, upgrades: bool = True) -> None:
        """Apply other processes' commands in order, and leave each one's outcome for its sender."""
        with self._writing() as writer:
            for key, text in command_queue.waiting(writer.results):
                try:
                    command = Command.from_json(text)
                    if not isinstance(command, Upgrade):
                        self.carry_out(command, key)
                        continue
                    if not upgrades:
                        return
                    self._upgrade(command)
                    outcome: list[str | None] = [None, None]
                except (StoreFullError, StoreBusyError, FolderGoneError):
                    raise
                except Exception as error:  # it comes from another process, and may hold anything
                    known = isinstance(error, T3AError)
                    outcome = [
                        type(error).__name__,
                        str(error) if known else f"the command cannot be applied: {error!r}",
                    ]
                with writer.transaction():
                    command_queue.answer(writer.results, key, json.dumps(outcome))
