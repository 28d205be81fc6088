"""A folder into which a camera uploads stills. Each is taken once, when it is complete."""

import threading
import time
from collections.abc import Generator
from contextlib import suppress
from functools import cache, partial
from itertools import groupby

from t3a.base.errors import StoreError
from t3a.engine.pipeline import Pipeline
from t3a.media import Crop
from t3a.media.listing import Listing
from t3a.sources.cards.files import Reading
from t3a.sources.cards.inventory import Inventory, Job, add_import
from t3a.sources.cards.order import capture_order
from t3a.sources.cards.reading import FileReader
from t3a.sources.cards.resting import Resting
from t3a.sources.live.config import CameraConfig
from t3a.sources.live.feeds.source import Dropout, Shot
from t3a.sources.live.feeds.uploads import Uploads
from t3a.store import Results

POLL_SECONDS = 0.5


class DropFolder:
    """A file is complete when it is unchanged for a second, and decodes to its end.

    One that does not decode is given `timeout` seconds to grow, and is then passed on to become an error's row.
    """

    def __init__(self, camera: str, config: CameraConfig, pipeline: Pipeline) -> None:
        assert config.folder
        self._camera, self._folder, self._timeout = camera, config.folder.resolve(), config.timeout
        self._pipeline, self._crop = pipeline, Crop.parse(config.crop)
        self._import = cache(partial(add_import, pipeline.cameras, self._folder, watched=True))
        self._uploads = Uploads(self._folder)
        self._seen = self._uploads.files
        self._reading = threading.Lock()  # a worker holds it while it uses the inventory

    def shots(self, stop: threading.Event) -> Generator[Shot | None, None, None]:
        assert self._pipeline.folder
        if self._seen:  # after a dropout: a new inventory knows only what the store holds
            self._pipeline.cameras.commit()
        results, read = Results.latest(self._pipeline.folder), threading.Semaphore(0)

        def reading(job: Job, key: int) -> Reading | None:
            with self._reading:
                try:
                    return None if stop.is_set() else self._read(inventory, job, key)
                finally:
                    read.release()

        try:
            inventory = Inventory(results, self._camera, self._folder, self._import, watched=True)
            while not stop.is_set():
                try:
                    steady = self._uploads.look()
                except OSError as error:
                    raise Dropout(f"it cannot be listed: {error.strerror}") from None
                yield None
                names, imports = self._not_at_rest(results, steady) if steady else ([], set())
                files = [inventory.scan(n, rewritten=self._seen[n].rewritten) for n in names if not stop.is_set()]
                jobs = inventory.plan(capture_order(self._camera, files), imports) if files else []
                key = self._import() if jobs else 0
                for file in files:
                    self._seen[file.name].done = True
                for job in jobs:
                    yield Shot(partial((self._folder / job.file.name).read_bytes), partial(reading, job, key))
                    while not read.acquire(timeout=POLL_SECONDS / 10):
                        if stop.is_set():
                            return
                with suppress(StoreError):  # which health reports; the changes wait for the next look
                    inventory.save(self._pipeline.cameras)
                stop.wait(POLL_SECONDS)
        finally:
            with self._reading:
                results.close()

    def _not_at_rest(self, results: Results, steady: list[str]) -> tuple[list[str], set[int]]:
        """So a restart opens no file that is as its row describes it. Also returns the imports of those rows."""
        resting = Resting(results, self._camera, self._folder)
        folders = groupby(steady, lambda name: name[: name.rfind("/") + 1])
        listings = (Listing.of(folder, [self._folder / name for name in names]) for folder, names in folders)
        parts = [part for listing in listings for part in resting.split(listing)]
        names = [part for part in parts if isinstance(part, str)]
        for name in set(steady).difference(names):
            self._seen[name].done = True
        return names, {key for part in parts if not isinstance(part, str) for key in part.imports}

    def _read(self, inventory: Inventory, job: Job, key: int) -> Reading | None:
        seen = self._seen[job.file.name]
        reading = FileReader(self._folder, self._pipeline.observer, self._crop).read(job.file, self._camera, key)
        patient = time.monotonic() - seen.since < self._timeout
        seen.done = bool(reading.frames) or not (patient or reading.record.status == "unread")
        return None if patient and not reading.frames else inventory.settle(job, reading)
