"""A folder into which a camera uploads stills. Each is taken once, when it is complete."""

import os
import threading
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from t3a.base.errors import StoreError
from t3a.engine.pipeline import Pipeline
from t3a.media import Crop
from t3a.media.decode import IMAGE_SUFFIXES
from t3a.media.identity import stamp_of
from t3a.media.walk import folders, suffix
from t3a.sources.cards.files import Reading
from t3a.sources.cards.inventory import Inventory, Job
from t3a.sources.cards.reading import FileReader, Task
from t3a.sources.live.config import CameraConfig
from t3a.sources.live.feeds.source import Dropout, Shot
from t3a.store import Results

POLL_SECONDS = 0.5
STEADY_SECONDS = 1.0  # for which a file must be unchanged
REST = 10  # times as long as the walk took, so that a huge folder cannot keep a core busy


@dataclass(slots=True)
class Upload:
    stamp: str
    since: float
    done: bool = False


class Uploads:
    """It asks for no notifications, because a network share gives none for what another machine writes."""

    def __init__(self, root: Path) -> None:
        self.files: dict[str, Upload] = {}
        self._root, self._next_walk = root, 0.0
        self._unlisted: set[str] = set()

    def steady(self) -> list[str]:
        """Return the stills that are not `done`, and have stayed as they are. Raises OSError without the root."""
        if time.monotonic() >= self._next_walk:
            began, walk = time.thread_time(), folders(self._root, unlisted=self._unlisted)
            paths = [folder + name for folder, names in walk for name in names if suffix(name) in IMAGE_SUFFIXES]
            self.files = {path: upload for path in paths if (upload := self._look_at(path))}
            self._next_walk = time.monotonic() + REST * (time.thread_time() - began)
        waiting = {path: self._look_at(path) for path, upload in self.files.items() if not upload.done}
        self.files.update({path: upload for path, upload in waiting.items() if upload})
        until = time.monotonic() - STEADY_SECONDS
        return [path for path, upload in waiting.items() if upload and upload.since <= until]

    def _look_at(self, path: str) -> Upload | None:
        try:
            stamp = stamp_of(os.stat(f"{self._root}/{path}"))  # noqa: PTH116, since a Path costs more than the call
        except OSError:  # renamed or removed since it was listed
            return None
        before = self.files.get(path)
        return before if before and before.stamp == stamp else Upload(stamp, time.monotonic())


class DropFolder:
    """A file is complete when it is unchanged for a second, and decodes to its end.

    One that does not decode is given `timeout` seconds to grow, and is then passed on to become an error's row.
    """

    def __init__(self, camera: str, config: CameraConfig, pipeline: Pipeline) -> None:
        assert config.folder
        self._camera, self._folder, self._timeout = camera, config.folder.resolve(), config.timeout
        self._pipeline, self._crop = pipeline, Crop.parse(config.crop)
        self._import = cache(partial(pipeline.cameras.add_import, self._folder, watched=True))
        self._uploads = Uploads(self._folder)
        self._reading = threading.Lock()  # a worker holds it while it uses the inventory

    def shots(self, stop: threading.Event) -> Generator[Shot | None, None, None]:
        assert self._pipeline.folder
        if self._uploads.files:  # after a dropout: a new inventory knows only what the store holds
            self._pipeline.cameras.commit()
        results, read = Results.latest(self._pipeline.folder), threading.Semaphore(0)

        def reading(job: Job, key: int) -> Reading | None:
            with self._reading:
                try:
                    return None if stop.is_set() else self._read(inventory, job, key)
                finally:
                    read.release()

        try:
            inventory = Inventory(
                results, self._pipeline.cameras, self._camera, self._reader(), self._import, watched=True
            )
            while not stop.is_set():
                try:
                    steady = self._uploads.steady()
                except OSError as error:
                    raise Dropout(f"it cannot be listed: {error.strerror}") from None
                yield None
                files = [inventory.scan(name) for name in inventory.changed(steady) if not stop.is_set()]
                jobs = inventory.plan(steady, files) if files else []
                key = self._import() if jobs else 0
                for name in steady:
                    self._uploads.files[name].done = True
                for job in jobs:
                    yield Shot(partial((self._folder / job.file.name).read_bytes), partial(reading, job, key))
                    while not read.acquire(timeout=POLL_SECONDS / 10):
                        if stop.is_set():
                            return
                with suppress(StoreError):  # which health reports; the changes wait for the next look
                    inventory.save()
                stop.wait(POLL_SECONDS)
        finally:
            with self._reading:
                results.close()

    def _reader(self) -> FileReader:
        """An upgrade changes the observer."""
        return FileReader(self._folder, self._pipeline.observer, self._crop)

    def _read(self, inventory: Inventory, job: Job, key: int) -> Reading | None:
        seen = self._uploads.files[job.file.name]
        ((reading, _),) = self._reader().parts(Task(job.file, self._camera, key))
        patient = time.monotonic() - seen.since < self._timeout
        seen.done = bool(reading.frames) or not (patient or reading.record.status == "unread")
        return None if patient and not reading.frames else inventory.settle(job, reading)
