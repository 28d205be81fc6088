"""Takes a source through a pipeline into its store: only what is new, in capture order, and resumable at any point."""

import logging
import threading
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from t3a.cards.files import CardFile, FileReader, storable
from t3a.cards.scan import Source
from t3a.cores import ordered_map
from t3a.errors import T3AError
from t3a.media import Crop
from t3a.media.identity import holds
from t3a.observer import Observation
from t3a.pipeline import Pipeline
from t3a.progress import Progress, silent
from t3a.store import Results
from t3a.store.records import FileRecord

log = logging.getLogger(__name__)

NAMED_FAILURES = 10  # beyond these, failures are only counted; each has its row


@dataclass(frozen=True, kw_only=True)
class Options:
    adjuster: str | None = None
    min_confidence: float = 0.0
    crop: Crop | None = None
    fps: float = 1.0


@dataclass
class Summary:
    cameras: int = 0
    known: int = 0  # files that earlier runs had finished
    frames: int = 0
    files: Counter[str] = field(default_factory=Counter)  # of this run, by status


class Ingest:
    """One run over one source. Set `stop`, from any thread or a signal handler, to end it early."""

    def __init__(self, pipeline: Pipeline, source: Source, options: Options, stop: threading.Event) -> None:
        assert pipeline.folder
        self._folder, self._cameras, self._workers = pipeline.folder, pipeline.cameras, pipeline.observer.workers
        self._source, self._options, self._stop = source, options, stop
        self._reader = FileReader(source.root, pipeline.observer, options.crop, options.fps, stop)
        self._import_key: int | None = None
        self._retried: set[str] = set()  # ids of files that already have the row of a failed read
        self._summary = Summary()

    def run(self, progress: Progress = silent) -> Summary:
        def checked(stage: str, done: int, total: int) -> None:
            self._check_stop()
            progress(stage, done, total)

        with Results.open(self._folder) as results:
            cameras = self._source.named(results)
        self._summary.cameras = len(cameras)
        work, scanned = [], 0
        for camera, paths in cameras.items():
            work += [(camera, file) for file in self._plan(camera, paths, checked, scanned)]
            scanned += len(paths)
        if work:
            self._classify(work, progress)
        self._cameras.commit()
        return self._summary

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise T3AError("stopped before the end. What was classified is saved; run the same command again to go on.")

    def _plan(self, camera: str, paths: list[str], progress: Progress, scanned: int) -> list[CardFile]:
        """Return the camera's files that remain. All are put in order first, so a resumed run has the same order."""
        with Results.open(self._folder) as results:
            stored, roots = {(f.path, f.fingerprint): f for f in results.files(camera)}, results.roots()
        files = self._source.scan(camera, paths, lambda *key: stored.get(key), progress, scanned)
        remaining, finished = [], []
        for file in files:
            record = stored.pop((storable(file.path), file.fingerprint), None)
            if record and record.status != "unread":
                finished.append(record)
            else:
                remaining.append(file)
                self._retried.update([record.id] if record else [])
        self._summary.known += len(finished)

        crop = self._options.crop.text if self._options.crop else None
        self._cameras.open(camera, self._options.adjuster, **({"crop": crop} if remaining else {}))
        self._tidy(files, finished, list(stored.values()), roots)
        return remaining

    def _tidy(
        self, files: list[CardFile], finished: list[FileRecord], absent: list[FileRecord], roots: dict[int, str]
    ) -> None:
        """Follow files that have moved, and drop the rows of failed files that are now there in another form."""
        root = storable(str(self._source.root))
        moved = [f for f in finished if roots[f.import_key] != root and not holds(Path(roots[f.import_key], f.path), f)]
        # A good file under a failed one's name is its repair only on the same card: the next card reuses the name.
        same_card = {file.import_key for file in finished}
        failures = [f for f in absent if f.status == "unread" or (f.status == "error" and f.import_key in same_card)]
        readable = {storable(file.path) for file in files if file.fingerprint} if failures else set()
        repaired = [file for file in failures if file.path in readable]
        if moved or repaired:
            key = self._import()
            with self._cameras.writing() as writer, writer.transaction():
                writer.move_files(moved, key)
                for file in repaired:
                    writer.remove_failure(file)

    def _import(self) -> int:
        if self._import_key is None:
            with self._cameras.writing() as writer, writer.transaction():
                self._import_key = writer.add_import(storable(str(self._source.root)))
        return self._import_key

    def _classify(self, work: list[tuple[str, CardFile]], progress: Progress) -> None:
        key = self._import()
        progress("classifying files", 0, len(work))
        outcomes = ordered_map(lambda job: self._reader.read(job[1], job[0], key), work, self._workers)
        with closing(outcomes):
            try:
                for done, (record, frames) in enumerate(outcomes):
                    self._check_stop()
                    if record.status == "unread":
                        self._source.check_present(work[done][1].path)
                    self._keep(record, frames)
                    progress("classifying files", done + 1, len(work))
            except BaseException:
                self._stop.set()  # so that workers leave their clips
                raise

    def _keep(self, record: FileRecord, frames: list[Observation]) -> None:
        if frames:
            self._cameras.answer(record.camera, frames, self._options.min_confidence, record)
        elif record.status != "unread" or record.id not in self._retried:  # a read that fails again keeps its row
            self._cameras.record_failure(record)
        summary = self._summary
        summary.frames += len(frames)
        summary.files[record.status] += 1
        if record.error and summary.files.total() - summary.files["ok"] <= NAMED_FAILURES:
            log.warning("%s: %s", record.path, record.error)
