"""Holds the writer: commits what waits in memory, and applies commands, on time whether or not frames are arriving."""

import json
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from t3a.base.errors import InputError, StoreBusyError, StoreError, StoreFullError, T3AError
from t3a.engine.cameras.cache import Cache
from t3a.engine.cameras.commands import Command
from t3a.engine.cameras.pending_commit import Batch, PendingCommit
from t3a.store import command_queue
from t3a.store.database import RefusedRowError
from t3a.store.retention import Retention
from t3a.store.writer import FolderGoneError, Writer

log = logging.getLogger(__name__)

COMMIT_SECONDS = 2.0
POLL_SECONDS = 0.25
COMMIT_FRAMES = 1000  # waiting rows that bring the next commit forward
MAX_WAITING = 5000  # rows kept in memory while the disk lags behind, or cannot be written


@dataclass(frozen=True)
class Live:
    """For cameras that cannot wait: while the store cannot be written they go on, and the oldest waiting rows go."""

    sinks: Sequence[str]  # of the messages that announce visits
    commit_seconds: float = COMMIT_SECONDS


class Committer:
    """Every method may be called from any thread. Without a writer, nothing is stored and nothing is unloaded.

    One lock guards what is in memory, and another the writer. A commit holds the first only to copy what it will write,
    so answers do not wait for the disk. Whoever needs both takes the writer's first.
    """

    def __init__(self, writer: Writer | None, cache: Cache, pending: PendingCommit, live: Live | None) -> None:
        self.writer, self.cache, self.pending = writer, cache, pending
        self.write_error: StoreError | None = None  # why the last commit failed
        self.failure: Exception | None = None  # in the background, and of a kind that no later commit can mend
        self.refused: dict[str, StoreError] = {}  # why a camera's rows were not saved, until someone has been told
        self.retention: Retention | None = None
        self._live, self._process, self._closed = live, os.getpid(), False
        self._memory_lock, self._writer_lock = threading.RLock(), threading.RLock()
        self._hurried = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, take: Callable[[Command, int], None]) -> None:
        """From now on, commit in the background, and have other processes' commands taken, each with its key."""
        self._apply_queued(take)
        self._thread = threading.Thread(target=self._run, args=(take,), name="t3a-commit", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        thread, self._thread = self._thread, None
        self._hurried.set()
        if thread:
            thread.join()

    def close(self) -> None:
        self.stop()
        with self._writer_lock:
            with self._memory_lock:
                if self._closed:
                    return
                self._closed = True  # first, so that no frame is answered after the last commit
                self.pending.best.settle()
            if self.writer:
                self._commit(self.writer, asked=True)
            self.cache.loaded.clear()

    @property
    def usable(self) -> bool:
        return not self._closed and (not self.writer or os.getpid() == self._process)

    def check_open(self) -> None:
        if self._closed:
            raise InputError("the runtime is closed; open a new one")
        if not self.usable:
            raise InputError(
                "this runtime and its results folder belong to the parent process; open one after the fork"
            )

    @contextmanager
    def memory(self) -> Iterator[None]:
        self.check_open()  # before the lock, which a fork may have copied while it was held
        with self._memory_lock:
            self.check_open()
            yield

    @contextmanager
    def paused(self) -> Iterator[None]:
        """No other thread gets an answer or commits meanwhile."""
        self.check_open()
        with self._writer_lock, self.memory():
            yield

    @contextmanager
    def writing(self) -> Iterator[Writer]:
        assert self.writer
        with self._writer_lock:
            self.check_open()
            yield self.writer

    def commit(self, *, asked: bool = True) -> None:
        """Write the waiting rows and the state that goes with them. If the disk fails, they wait for the next try.

        One that is `asked` for raises what has kept any camera's rows out of the store since the last.
        """
        self.check_open()
        if self.writer:
            with self.writing() as writer:
                self._commit(writer, asked=asked)

    def make_room(self, *, strict: bool) -> None:
        """Only when the background commits have fallen far behind, or fail, does the caller wait for one."""
        waiting, fullness = len(self.pending.rows), self.cache.fullness
        if not self.writer:
            return
        if self.write_error and (self._live or not strict):
            with self.memory():
                while self._live and len(self.pending.rows) >= MAX_WAITING:
                    self.pending.rows.popleft()
        elif self.write_error or waiting >= MAX_WAITING or fullness > 1:
            with suppress(*[StoreError] * bool(self._live)):
                self.commit(asked=False)
        elif waiting >= COMMIT_FRAMES or fullness > 0.8:
            self._hurried.set()

    def apply(self, command: Command, queued: int | None) -> tuple[Any, set[str]]:
        """Call it while `paused`. Returns what the command does, and the cameras that it has changed."""
        if not (writer := self.writer):
            return command.apply(self.cache, writer), set()  # type: ignore[arg-type]
        self.pending.best.settle()  # so that a frame which is reviewed has its picture
        self.commit(asked=False)
        batch = Batch([], [], {}, None)
        try:
            with writer.transaction():
                value = command.apply(self.cache, writer)
                (batch := self.pending.take(self.cache)).write(writer)
                if queued is not None:
                    command_queue.answer(writer.results, queued, json.dumps([None, value]))
        except BaseException:
            for name in [*self.cache.unsaved, *(part.record.name for part in batch.parts)]:
                self.cache.drop(name)
            raise
        self.pending.saved(batch, self.cache)
        return value, {part.record.name for part in batch.parts}

    def retain(self, max_size: int | None, max_age: float | None) -> Retention:
        """From now on, give up live cameras' oldest frames in the background, to stay within bytes and seconds."""
        with self.writing() as writer:
            self.retention = Retention(writer, max_size, max_age)
            return self.retention

    def trim(self) -> bool:
        """Take one short step of that. Returns whether there was one to take."""
        with self.writing():
            return bool(self.retention and self.retention.step())

    def _commit(self, writer: Writer, *, asked: bool) -> None:
        with self._memory_lock:
            batch = self.pending.take(self.cache)
        try:
            writer.check_files()
            try:
                if any(batch):
                    with writer.transaction():
                        batch.write(writer)
            except RefusedRowError:
                self._write_apart(writer, batch)
        except BaseException as error:
            with self._memory_lock:
                self.pending.failed(batch, self.cache)
                self.write_error = error if isinstance(error, StoreError) else self.write_error
            raise
        with self._memory_lock:
            self.pending.saved(batch, self.cache)
            if self.write_error:
                log.info("the results folder can be written again")
            self.write_error = None
            if asked and self.refused:
                raise self.refused.popitem()[1]

    def _write_apart(self, writer: Writer, batch: Batch) -> None:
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
            self.refused |= refused
            for name in refused:
                self.pending.drop(name, self.cache)

    def _run(self, take: Callable[[Command, int], None]) -> None:
        assert self.writer
        committed, failing = time.monotonic(), False
        while True:
            hurried = self._hurried.wait(POLL_SECONDS)
            self._hurried.clear()
            if not self._thread:
                return
            try:
                due = time.monotonic() - committed >= (self._live.commit_seconds if self._live else COMMIT_SECONDS)
                if hurried or due or self.pending.urgent:
                    committed = time.monotonic()
                    self.commit(asked=False)
                    failing = False
                self.writer.check_files()
                if not self.write_error:
                    self._apply_queued(take)
                until = time.monotonic() + POLL_SECONDS
                with suppress(StoreFullError, StoreBusyError):  # which the next commit reports
                    while self.trim() and time.monotonic() < until:
                        pass
            except FolderGoneError as error:
                self.failure = self.write_error = error
            except StoreError as error:
                if not failing:
                    log.warning("%s The newest frames wait in memory.", error)
                failing = True
            except Exception as error:
                if self.failure is None:
                    log.exception("saving in the background failed")
                self.failure = error

    def _apply_queued(self, take: Callable[[Command, int], None]) -> None:
        """In their order. One that is refused is left with the cause, for its sender."""
        with self.writing() as writer:
            for key, text in command_queue.waiting(writer.results):
                try:
                    take(Command.from_json(text), key)
                except (StoreFullError, StoreBusyError, FolderGoneError):
                    raise
                except Exception as error:  # it comes from another process, and may hold anything
                    cause = str(error) if isinstance(error, T3AError) else f"the command cannot be applied: {error!r}"
                    with writer.transaction():
                        command_queue.answer(writer.results, key, json.dumps([type(error).__name__, cause]))
