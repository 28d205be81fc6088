"""The one owner of all cameras' state. It steps their adjusters, and commits rows and state together."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from typing import Any

import numpy as np

from t3a.adjusters import Adjuster, Head, make_adjuster
from t3a.camera import Camera, Observation
from t3a.errors import InputError, StoreError, T3AError
from t3a.store.outbox import Outbox
from t3a.store.records import CameraRecord, FileRecord, FrameRecord, ModelRecord
from t3a.store.writer import NewFrame, Writer

log = logging.getLogger(__name__)

DEFAULT_ADJUSTER = "guarded"
SUPPORT_BYTES = 32 << 20  # for one camera
LOADED_BYTES = 128 << 20  # for all cameras in memory, where there is a store to unload them to
IDLE_SECONDS = 600.0
COMMIT_FRAMES = 1000  # waiting rows that force a commit
MAX_WAITING = 5000  # rows kept in memory while the store cannot be written


class Owner:
    """Every method may be called from any thread. Without a writer, nothing is stored and nothing is unloaded."""

    def __init__(self, model: ModelRecord, head: Head, writer: Writer | None) -> None:
        self.model, self.head, self.writer = model, head, writer
        self.lock = threading.RLock()
        self.fault: StoreError | None = None  # why the last commit failed
        self.outlast_faults = False  # whether to go on classifying then, dropping the oldest waiting rows
        self.outbox: Outbox | None = None  # event messages, which are committed with their frames
        self._cameras: dict[str, Camera] = {}
        self._dirty: set[str] = set()
        self._waiting: deque[NewFrame] = deque()
        self._bytes = 0
        self.closed = False

    def open_camera(self, name: str, adjuster: str | None, **settings: Any) -> None:
        """Resume a camera, or create it. With `adjuster` None, it keeps the one it has."""
        with self.changing():
            if self._find(name) is None:
                fresh = self.new_adjuster(name, adjuster or DEFAULT_ADJUSTER)
                self.replace(Camera(CameraRecord(name, self.model.id, fresh.name, fresh.max_supports), fresh))
            record = self._cameras[name].record
            if adjuster not in (None, record.adjuster):
                raise InputError(
                    f"camera {name!r} has been using the adjuster {record.adjuster!r}, not {adjuster!r}. Use another "
                    f"results folder, or start it afresh with `t3a streams RESULTS reset CAMERA --adjuster {adjuster}`."
                )
            if not settings.items() <= record.settings.items():
                self.camera(name).record.settings.update(settings)
        self._commit_if_large()

    def new_adjuster(self, camera: str, name: str) -> Adjuster:
        adjuster = make_adjuster(name, self.head, self.model.tuning, budget=SUPPORT_BYTES)
        if adjuster.max_supports != (usual := make_adjuster(name, self.head, self.model.tuning).max_supports):
            log.warning(
                "camera %r keeps %s supports a class instead of %s, to stay within %d MB",
                *(camera, adjuster.max_supports, usual, SUPPORT_BYTES >> 20),
            )
        return adjuster

    def classify(
        self, name: str, frames: Sequence[Observation], min_confidence: float, file: FileRecord | None = None
    ) -> list[tuple[FrameRecord, np.ndarray]]:
        """Step a camera through frames, which are committed together. Returns each one's row and probabilities."""
        with self.changing():
            self._commit_if_large()
            camera = self.camera(name)
            answers = []
            for seen in frames:
                answers.append(camera.classify(seen, self.model, min_confidence, file))
                if self.writer:
                    self._waiting.append(NewFrame(answers[-1][0], seen.half, seen.thumbnail))
            return answers

    def record_failure(self, file: FileRecord) -> None:
        """Give a file that failed its row. The adjuster never meets it."""
        with self.changing():
            self._commit_if_large()
            seq = self.camera(file.camera).next_seq()
            row = FrameRecord(
                file.frame_id(None), file.camera, seq, self.model.id, file.time, file.time_source, file=file
            )
            self._waiting.append(NewFrame(row))

    def camera(self, name: str) -> Camera:
        """Return a camera to change, inside `changing`. The next commit saves it."""
        camera = self._find(name)
        if camera is None:
            raise InputError(f"there is no camera {name!r}; open its stream again")
        self._dirty.add(name)
        return camera

    def replace(self, camera: Camera) -> None:
        """Put a camera in memory, in the place of any of that name, inside `changing`."""
        self._load(camera)
        self._dirty.add(camera.record.name)

    def release(self, name: str) -> None:
        """Save a camera and free its memory. Without a store, it is forgotten."""
        with self.lock:
            if not self.closed:
                self.commit()
                self._cameras.pop(name, None)
                self._dirty.discard(name)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Hold the lock. Our own errors are raised before anything changes; any other may leave a step half done."""
        with self.lock:
            if self.closed:
                raise InputError("the runtime is closed; open a new one")
            try:
                yield
            except T3AError:
                raise
            except BaseException:
                self._back_to_last_commit()
                raise

    @contextmanager
    def at_once(self) -> Iterator[Writer]:
        """Commit what waits, and then make one change to cameras and store, wholly or not at all."""
        assert self.writer
        with self.changing():
            self.commit()
            try:
                with self._saving(self.writer):
                    yield self.writer
            except T3AError:
                self._back_to_last_commit()
                raise

    def commit(self, *, early: bool = False) -> None:
        """Write the waiting rows and the state that goes with them. If that fails, they wait for the next try.

        An `early` commit takes only the cameras that have news for the outbox, which spares the disk the others' state.
        """
        with self.changing():
            later = self._dirty - self.outbox.cameras if early and self.outbox else set()
            if self.writer and (self._dirty or self._waiting or (self.outbox and self.outbox.dirty)):
                try:
                    with self._saving(self.writer, later):
                        self.writer.add_frames(new for new in self._waiting if new.record.camera not in later)
                        if self.outbox:
                            self.outbox.save(self.writer.connection)
                except StoreError as error:
                    self.fault = error
                    if self.outbox:
                        self.outbox.settle(saved=False)
                    raise
                self._waiting = deque(new for new in self._waiting if new.record.camera in later)
                if self.outbox:
                    self.outbox.settle(saved=True)
            self.fault = None
            if not later:
                self._unload()

    def close(self) -> None:
        with self.lock:
            if self.closed:
                return
            try:
                self.commit()
            finally:
                self.closed = True
                self._cameras.clear()
                if self.writer:
                    self.writer.close()

    @contextmanager
    def _saving(self, writer: Writer, later: Set[str] = frozenset()) -> Iterator[None]:
        states = []
        with writer.transaction():
            yield
            for name in sorted(self._dirty - later):
                camera = self._cameras[name]
                camera.record.drift, camera.record.supports = camera.adjuster.drift(), camera.adjuster.support_counts()
                states.append((camera, camera.adjuster.state()))
                writer.save_camera(camera.record, states[-1][1], camera.saved)
        for camera, state in states:
            camera.saved = state
        self._dirty &= later

    def _commit_if_large(self) -> None:
        if self.fault and self.outlast_faults:
            while len(self._waiting) >= MAX_WAITING:
                self._waiting.popleft()
        elif self.writer and (self.fault or len(self._waiting) >= COMMIT_FRAMES or self._bytes > LOADED_BYTES):
            try:
                self.commit()
            except StoreError:
                if not self.outlast_faults:
                    raise

    def _find(self, name: str) -> Camera | None:
        camera = self._cameras.get(name)
        if camera is None and self.writer and (record := self.writer.results.find_camera(name)):
            camera = Camera(record, *self.writer.results.adjuster(record))
            self._load(camera)
        if camera:
            camera.used = time.monotonic()
        return camera

    def _load(self, camera: Camera) -> None:
        self._cameras[camera.record.name] = camera
        self._bytes += camera.bytes
        camera.used = time.monotonic()

    def _unload(self) -> None:
        """Drop idle cameras, and the longest unused ones until there is room to load others before the next commit."""
        if not self.writer:
            return
        self._bytes, now = 0, time.monotonic()
        for camera in sorted(self._cameras.values(), key=lambda camera: -camera.used):
            size = camera.bytes
            if now - camera.used > IDLE_SECONDS or (self._bytes and self._bytes + size > 0.75 * LOADED_BYTES):
                del self._cameras[camera.record.name]
            else:
                self._bytes += size

    def _back_to_last_commit(self) -> None:
        if self.writer:
            self._cameras.clear()
            self._dirty.clear()
            self._waiting.clear()
            self._bytes = 0
            if self.outbox:
                self.outbox.forget()
