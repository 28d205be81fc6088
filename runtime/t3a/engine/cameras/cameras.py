"""Steps each camera through its frames, and commits rows and the state that they led to together."""

import copy
import logging
import os
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from t3a.adjusters import Head
from t3a.base.errors import InputError, StoreError
from t3a.engine.cameras import commands
from t3a.engine.cameras.announcer import Announcer
from t3a.engine.cameras.cache import Roster
from t3a.engine.cameras.camera import Answer
from t3a.engine.cameras.commands import Command
from t3a.engine.cameras.commit_thread import COMMIT_SECONDS, Upkeep
from t3a.engine.cameras.model_change import Handover, Target
from t3a.engine.cameras.pending_commit import Backlog
from t3a.engine.observer import Observation
from t3a.media.paths import storable, volume_of
from t3a.media.visit_picture import Kept
from t3a.store import CameraRecord, ModelRecord, Results, command_queue, idempotency
from t3a.store.events import EventRules
from t3a.store.faults import Fault, lasting_faults
from t3a.store.idempotency import Receipt
from t3a.store.outbox import Outbox
from t3a.store.records import FileRecord
from t3a.store.writer import NewFrame, Writer

log = logging.getLogger(__name__)

DEFAULT_ADJUSTER = "guarded"
COMMIT_FRAMES = 1000  # waiting rows that bring the next commit forward
MAX_WAITING = 5000  # rows kept in memory while the disk lags behind, or cannot be written


@dataclass(frozen=True)
class Live:
    """For cameras that cannot wait: while the store cannot be written they go on, and the oldest waiting rows go."""

    sinks: Sequence[str]  # of event messages
    commit_seconds: float = COMMIT_SECONDS


class Cameras:
    """Every method may be called from any thread. Without a writer, nothing is stored and nothing is unloaded.

    One lock guards what is in memory, and another the writer. A commit holds the first only to copy what it will write,
    so no answer waits for the disk. Whoever needs both takes the writer's first.
    """

    def __init__(
        self,
        model: ModelRecord,
        head: Head,
        writer: Writer | None,
        live: Live | None = None,
        read: Path | None = None,
        *,
        upgradable: bool = False,
    ) -> None:
        """`read` is a results folder to resume from without a writer. If `upgradable`, their owner sees to `asked`."""
        folder = writer.folder if writer else read
        self.model = model
        self.fault: StoreError | None = None  # why the last commit failed
        self.asked: dict[int, Path] = {}  # the models that queued upgrades name, by their keys
        self._writer, self._live, self._process = writer, live, os.getpid()
        self._memory_lock, self._writer_lock = threading.RLock(), threading.RLock()
        self._announcers: dict[str, Announcer] = {}
        self._closed, self._upgradable = False, upgradable
        self._upkeep: Upkeep | None = None
        with ExitStack() as stack:
            self._results = stack.enter_context(Results.latest(folder)) if folder else None
            if self._results:
                self._results.head = head  # the same arrays, so all cameras share one copy
            self._roster = Roster(model, head, self._results)
            self.outbox = stack.enter_context(closing(Outbox(folder, live.sinks))) if folder and live else None
            self._backlog = Backlog(self.outbox)
            if writer:
                self._catch_up(writer)
                self._apply_queued()
                on_time = partial(self.commit, sparing=bool(live))
                self._upkeep = Upkeep(on_time, self._tend, live.commit_seconds if live else COMMIT_SECONDS)
            self._opened = stack.pop_all()

    @property
    def failure(self) -> Exception | None:
        """What has gone wrong in the background, other than a commit that may yet succeed."""
        return self._upkeep.failure if self._upkeep else None

    def check_open(self) -> None:
        if self._closed:
            raise InputError("the runtime is closed; open a new one")
        if self._writer and os.getpid() != self._process:
            raise InputError(
                "this runtime and its results folder belong to the parent process; open one after the fork"
            )

    def open(self, name: str, adjuster: str | None, **settings: Any) -> None:
        """Resume a camera, or create it. With `adjuster` None, it keeps the one it has."""
        self._make_room(strict=False)
        with self._memory():
            if self._roster.record(name) is None:
                self._roster.start_afresh(name, adjuster or DEFAULT_ADJUSTER)
            record = self._roster.load(name).record
            commands.check_adjuster(record, adjuster)
            if record.seen and (before := record.settings.get("crop")) != (crop := settings.get("crop", before)):
                log.warning("camera %s had the crop %s, and now has %s", name, before, crop)
            if not settings.items() <= record.settings.items():
                self._roster.change(name).record.settings.update(settings)

    def record(self, name: str) -> CameraRecord | None:
        with self._memory():
            return copy.copy(self._roster.record(name))

    def answer(
        self,
        name: str,
        frames: Sequence[Observation],
        min_confidence: float | None = None,
        file: FileRecord | None = None,
        *,
        snapshot: Callable[[], bytes] | None = None,
        receipt: Callable[[Answer], Receipt] | None = None,
    ) -> list[Answer]:
        """Step a camera through frames, which are committed together, each with any `receipt` that is made for it.

        `snapshot` makes a JPEG for event messages.
        """
        self._make_room(strict=True)
        with self._memory():
            camera, backlog = self._roster.answering(name), self._backlog
            answers = camera.answer(frames, min_confidence, file)
            if not (self._writer and self._results):
                return answers
            for seen, answer in zip(frames, answers, strict=True):
                features = seen.looks[0].half if seen.looks else None
                made = receipt(answer) if receipt else None
                backlog.rows.append(NewFrame(answer.row, features, seen.thumbnail, made))
            for seen, (row, _) in zip(frames, answers, strict=True):
                if name in self._announcers:
                    self._announcers[name].add(row, snapshot)
                if seen.glance is not None:
                    backlog.conditions.see(self._results, camera.record, seen.glance, seen.time, row.seq)
            return answers

    def glance(self, name: str, glance: np.ndarray, time: datetime) -> None:
        """Check a camera's view for faults, in a frame that is not classified. Its last row stands in for it."""
        with self._memory():
            if self._writer and self._results:
                record = self._roster.load(name).record
                self._backlog.conditions.see(self._results, record, glance, time, record.next_seq - 1)

    def faults(self) -> dict[str, list[Fault]]:
        """Return the lasting faults of each camera's view, as of the last commit."""
        with self._memory():
            return lasting_faults(self._results) if self._results else {}

    def keep(self, name: str, id: str, picture: Callable[[], Kept | None]) -> None:
        """Offer a picture of the frame that a live camera has just had. It is made only if it may be needed."""
        with self._memory():
            wanted = self._backlog.best.wants(name, id)
        if wanted and (kept := picture()):  # outside the lock, since it takes milliseconds
            with self._memory():
                self._backlog.best.hold(name, id, kept)

    def receipt(self, name: str, key: str) -> Receipt | None:
        """Find one of a camera's receipts, whether or not it has been committed yet."""
        assert self._results
        with self._memory():
            for new in self._backlog.uncommitted():
                if new.receipt and new.receipt.key == key and new.record.camera == name:
                    return new.receipt
            return idempotency.find(self._results, name, key)

    def record_failure(self, file: FileRecord) -> None:
        self._make_room(strict=True)
        with self._memory():
            self._backlog.rows.append(NewFrame(self._roster.change(file.camera).failure(file)))

    def add_import(self, root: Path, *, watched: bool = False) -> int:
        with self.writing(commit=False) as writer, writer.transaction():
            return writer.files.add_import(storable(str(root)), volume_of(root), watched=watched)

    def update_files(self, changes: Mapping[str, FileRecord | None]) -> None:
        with self.writing() as writer, writer.transaction():
            writer.files.update(changes)

    def announce(self, name: str, rules: EventRules, wanted: frozenset[str], *, snapshots: bool) -> None:
        """From now on, put messages in the outbox when this camera's events of these labels start and end."""
        if self._results and self.outbox:
            with self._memory():
                if name in self._announcers:
                    self._announcers[name].follow(rules, wanted)
                else:
                    self._announcers[name] = Announcer(
                        name, rules, wanted, self._results, self.outbox, self._backlog.best, snapshots=snapshots
                    )

    def silence(self, name: str) -> None:
        """End a camera's event, and announce no more of it."""
        with self._memory():
            self._announcers.pop(name).end()

    def end_events(self, names: Collection[str], *, if_quiet: bool = False) -> None:
        with self._memory():
            for announcer in filter(None, map(self._announcers.get, names)):
                if announcer.quiet or not if_quiet:
                    announcer.end()

    def teach(self, name: str, seq: int, features: np.ndarray | None, label: str | None) -> None:
        """Correct a frame that is in no store."""
        with self._memory():
            self._roster.change(name).teach(seq, features, label)

    def carry_out(self, command: Command, queued: int | None = None) -> None:
        """Apply a command and commit it. `queued` is its key in the store's queue, from which it is then removed."""
        self.check_open()
        with self._writer_lock:
            self.commit()
            if self._writer:
                commands.check(command, self._writer.results)
            with self._memory():
                self._backlog.writes += commands.apply(command, self._roster, self._results)
                self._backlog.best.settle(
                    {id for id, *_ in command.corrections}
                )  # a reviewed frame is its event's best
                if command.action == "accept" and self._results:
                    self._backlog.conditions.accept(self._results, command.camera, datetime.now().astimezone())
                if queued is not None:
                    self._backlog.writes.append(lambda writer: command_queue.remove(writer.results, queued))
            self.commit()

    def prepare(self, target: Target) -> Handover:
        """The long half of an upgrade, during which answers go on."""
        with ExitStack() as stack:
            with self.writing() as writer, self._memory():
                running = {name: self._roster.loaded.get(name) for name in (*self._roster.loaded, *self._announcers)}
                handover = Handover(target, stack.enter_context(Results.open(writer.folder)), running)
            handover.prepare()
        return handover

    def upgrade(self, handover: Handover, queued: int | None) -> None:
        """Change the model, wholly or not at all. No observation of the old one may follow."""
        assert self._results
        model, head, kin = handover.target
        with self._writer_lock, self._memory(), self.writing() as writer:
            cameras = handover.finish(self._results, self._roster.loaded)
            writer.take_up(model, head, kin, queued)
            self._results.refresh()
            self.model, self._results.head, self._roster = model, head, Roster(model, head, self._results)
            for camera in cameras:
                self._roster.put(camera)

    @contextmanager
    def writing(self, *, commit: bool = True) -> Iterator[Writer]:
        """Lend the writer, by default after a commit, for a change that touches no camera's state. Answers go on."""
        assert self._writer
        with self._writer_lock:
            self.check_open()
            if commit:
                self.commit()
            yield self._writer

    def release(self, name: str) -> None:
        """Save a camera and free its memory. Without a store, it is forgotten."""
        if self._closed or (self._writer and os.getpid() != self._process):
            return
        with self._writer_lock:
            self.commit()
            with self._memory():
                if not (self._writer and name in self._roster.unsaved):  # another thread may have used it since
                    self._roster.loaded.pop(name, None)

    def commit(self, *, early: bool = False, sparing: bool = False) -> None:
        """Write the waiting rows and the state that goes with them. If that fails, they wait for the next try.

        An `early` commit takes only the cameras that have news for the outbox. A `sparing` one lets their saved state
        fall behind their rows, and leaves the newest snapshots in memory.
        """
        self.check_open()
        if self._writer:
            with self._writer_lock:
                self.check_open()
                self._commit(self._writer, early=early, sparing=sparing)

    def close(self) -> None:
        if self._upkeep:
            self._upkeep.stop()
        with self._writer_lock:
            with self._memory_lock:
                if self._closed:
                    return
                self._closed = True  # first, so that no frame is answered after the last commit
                self._backlog.best.settle()
            with self._opened:
                if self._writer:
                    self._commit(self._writer)
            self._roster.loaded.clear()

    @contextmanager
    def _memory(self) -> Iterator[None]:
        self.check_open()  # before the lock, which a fork may have copied while it was held
        with self._memory_lock:
            self.check_open()
            yield

    def _commit(self, writer: Writer, *, early: bool = False, sparing: bool = False) -> None:
        with self._memory_lock:
            batch = self._backlog.take(self._roster, early=early, sparing=sparing)
        try:
            batch.write(writer)
        except BaseException as error:
            gone = writer.why_gone() if isinstance(error, StoreError) else None  # which a pack is the first to notice
            with self._memory_lock:
                self._backlog.failed(batch, self._roster)
                self.fault = gone or (error if isinstance(error, StoreError) else self.fault)
            if gone:
                raise gone from error
            raise
        with self._memory_lock:
            self._backlog.saved(batch, self._roster)
        self.fault = writer.why_gone()
        if self.fault:
            raise self.fault

    def _catch_up(self, writer: Writer) -> None:
        """After a crash, save the state of the cameras that were behind, before anything else can change."""
        for name in writer.cameras_behind():
            with suppress(StoreError):  # a damaged one is named when it is used, and a full disk by the next commit
                self._roster.load(name)
                self.commit()

    def _make_room(self, *, strict: bool) -> None:
        """Only when the background commits have fallen far behind, or fail, does the caller wait for one."""
        if not self._upkeep:
            return
        self.check_open()
        waiting, fullness = len(self._backlog.rows), self._roster.fullness
        if self.fault and (self._live or not strict):
            with self._memory():
                while self._live and len(self._backlog.rows) >= MAX_WAITING:
                    self._backlog.rows.popleft()
        elif self.fault or waiting >= MAX_WAITING or fullness > 1:
            try:
                self.commit()
            except StoreError:
                if not self._live:
                    raise
        elif waiting >= COMMIT_FRAMES or fullness > 0.8:
            self._upkeep.hurry()

    def _tend(self) -> None:
        """What is due between commits."""
        assert self._writer
        if gone := self._writer.why_gone():
            self.fault = gone
            raise gone
        if self.outbox and self.outbox.urgent:
            self.commit(early=True, sparing=True)
        if not self.fault:
            self._apply_queued()

    def _apply_queued(self) -> None:
        assert self._writer
        asked = {}

        def take(command: Command, key: int) -> None:
            if command.action == "upgrade" and self._upgradable:
                asked[key] = Path(command.name or "")
            else:
                self.carry_out(command, key)

        with self._writer_lock:
            commands.apply_queued(self._writer.results, take)
            self.asked = asked
