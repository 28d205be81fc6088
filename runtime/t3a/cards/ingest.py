"""Takes a source through a pipeline into its store: only what is new, in capture order, and resumable at any point."""

import logging
import threading
from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cache, partial

from t3a.cameras.commands import check_adjuster
from t3a.cards.files import FileReader, Reading
from t3a.cards.inventory import Inventory, Job, add_import
from t3a.cards.renamed import known_under
from t3a.cards.resting import Rest, Resting
from t3a.cards.scan import Source
from t3a.cores import ordered_map
from t3a.data.detections import FileDetections
from t3a.errors import StoreFullError, T3AError
from t3a.media import Crop
from t3a.media.listing import paths_in
from t3a.pipeline import Pipeline
from t3a.progress import Progress, silent
from t3a.store import Results

log = logging.getLogger(__name__)

NAMED_FAILURES = 10  # beyond these, failures are only counted; each has its row


@dataclass(frozen=True, kw_only=True)
class Options:
    adjuster: str | None = None
    min_confidence: float = 0.0
    crop: Crop | None = None
    fps: float = 1.0
    copies: bool = False  # whether a new camera may have pictures that another has already
    detections: Mapping[str, FileDetections] = field(default_factory=dict)  # from `Source.detected`


@dataclass
class Summary:
    cameras: int = 0
    known: int = 0  # files that earlier runs had finished
    frames: int = 0
    files: Counter[str] = field(default_factory=Counter)  # of this run, by status
    renamed: dict[str, str] = field(default_factory=dict)  # cameras left out, with those that have their pictures


class Ingest:
    """One run over one source. Set `stop`, from any thread or a signal handler, to end it early."""

    def __init__(self, pipeline: Pipeline, source: Source, options: Options, stop: threading.Event) -> None:
        assert pipeline.folder
        self._folder, self._cameras, self._workers = pipeline.folder, pipeline.cameras, pipeline.observer.workers
        self._source, self._options, self._stop = source, options, stop
        self._reader = FileReader(source.root, pipeline.observer, options.crop, options.fps, stop, options.detections)
        self._import = cache(partial(add_import, pipeline.cameras, source.root))
        self._summary = Summary()

    def run(self, progress: Progress = silent) -> Summary:
        def checked(stage: str, done: int, total: int) -> None:
            self._check_stop()
            progress(stage, done, total)

        with Results.latest(self._folder) as results:
            cameras = self._source.named(results)
            known = {record.name for record in results.cameras()}
            for name in sorted(cameras.keys() - known) if known and not self._options.copies else ():
                self._check_stop()
                if other := known_under(results, self._source.root, paths_in(cameras[name])):
                    self._summary.renamed[name] = other
                    del cameras[name]
            self._summary.cameras = len(cameras)
            plans, scanned, changed = {}, 0, {}
            for camera, listings in cameras.items():
                resting = Resting(results, camera, self._source.root)
                parts = [part for listing in listings for part in resting.split(listing)]
                inventory, jobs = self._plan(results, camera, parts, checked, scanned)
                scanned += sum(map(len, listings))
                changed[camera] = resting.changed
                if jobs:
                    plans[camera] = inventory, jobs
                else:
                    inventory.save(self._cameras)
            self._summary.known = scanned - sum(len(jobs) for _, jobs in plans.values())
            if plans:
                self._classify(plans, progress)
        with self._cameras.writing() as writer, suppress(StoreFullError):  # it only saves the next run time
            for camera in filter(changed.get, changed):
                with writer.transaction():
                    Resting(writer.results, camera, self._source.root).check(changed[camera])
        return self._summary

    def _plan(
        self, results: Results, camera: str, parts: list[Rest | str], progress: Progress, scanned: int
    ) -> tuple[Inventory, list[Job]]:
        inventory = Inventory(results, camera, self._source.root, self._import)
        # All of a camera's files count for the order, known or not, so that a resumed run has the same order.
        files = self._source.scan(camera, parts, inventory.scan, progress, scanned)
        imports = [key for part in parts if isinstance(part, Rest) for key in part.imports]
        jobs = inventory.plan(files, imports) if files else []
        if jobs or not (record := self._cameras.record(camera)):
            crop, new = self._options.crop, any(job.earlier is None for job in jobs)
            self._cameras.open(camera, self._options.adjuster, **({"crop": crop and crop.text} if new else {}))
        else:  # its state stays on the disk
            check_adjuster(record, self._options.adjuster)
        return inventory, jobs

    def _check_stop(self) -> None:
        if self._stop.is_set():
            raise T3AError("stopped before the end. What was classified is saved; run the same command again to go on.")

    def _classify(self, plans: dict[str, tuple[Inventory, list[Job]]], progress: Progress) -> None:
        key, work = self._import(), [(camera, job) for camera, (_, jobs) in plans.items() for job in jobs]
        progress("classifying files", 0, len(work))
        readings = ordered_map(lambda one: self._reader.read(one[1].file, one[0], key), work, self._workers)
        with closing(readings):
            try:
                for done, ((camera, job), reading) in enumerate(zip(work, readings, strict=True), 1):
                    self._check_stop()
                    if reading.record.status == "unread":
                        self._source.check_present(job.file.name)
                    inventory, jobs = plans[camera]
                    self._keep(reading, inventory.settle(job, reading, self._options.fps))
                    if job is jobs[-1]:
                        inventory.save(self._cameras)
                    progress("classifying files", done, len(work))
            except BaseException:
                self._stop.set()  # so that workers leave their clips
                raise

    def _keep(self, reading: Reading, new: Reading | None) -> None:
        record, summary = reading.record, self._summary
        if new and new.frames:
            self._cameras.answer(record.camera, new.frames, self._options.min_confidence, new.record)
            summary.frames += len(new.frames)
        elif new:
            self._cameras.record_failure(new.record)
        elif record.status != "unread":
            summary.known += 1
            return
        summary.files[record.status] += 1
        if record.error and summary.files.total() - summary.files["ok"] <= NAMED_FAILURES:
            log.warning("%s: %s", record.path, record.error)
