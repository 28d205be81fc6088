"""Takes a source through a pipeline into its store: only what is new, in capture order, and resumable at any point."""

import logging
import threading
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import tee
from typing import Any

from t3a.base.cores import AHEAD
from t3a.base.progress import Progress, silent
from t3a.data.detections import FileDetections
from t3a.engine.cameras.commands import check_adjuster
from t3a.engine.pipeline import Pipeline
from t3a.media import Crop
from t3a.sources.cards.cluster import Cluster
from t3a.sources.cards.duplicate_camera import known_under
from t3a.sources.cards.files import Reading
from t3a.sources.cards.inventory import Inventory, Job
from t3a.sources.cards.ordered_pool import ordered_parts
from t3a.sources.cards.reading import FileReader, Part, Task, check_stop
from t3a.sources.cards.scan import Source
from t3a.store import Results

log = logging.getLogger(__name__)

STAGE = "classifying files"
NAMED_FAILURES = 10  # beyond these, failures are only counted; each has its row
GATHERED = 12  # files that are stored in one go


@dataclass(frozen=True, kw_only=True)
class Options:
    adjuster: str | None = None
    min_confidence: float | None = None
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
    """One run over one source. Set `stop`, from any thread or a signal handler, to end it early.

    With `client`, from `scheduler.connect`, the files are read by that cluster's workers.
    """

    def __init__(
        self, pipeline: Pipeline, source: Source, options: Options, stop: threading.Event, client: Any = None
    ) -> None:
        assert pipeline.folder
        self._folder, self._cameras, self._workers = pipeline.folder, pipeline.cameras, pipeline.observer.workers
        self._source, self._options, self._stop = source, options, stop
        self._reader = FileReader(source.root, pipeline.observer, options.crop, options.fps, stop)
        self._cluster = Cluster(client, pipeline, self._reader) if client else None
        self._import = cache(partial(pipeline.cameras.add_import, source.root))
        self._summary = Summary()

    def run(self, progress: Progress = silent) -> Summary:
        def checked(stage: str, done: float, total: int) -> None:
            self._check_stop()
            progress(stage, done, total)

        with Results.latest(self._folder) as results:
            cameras = self._source.named(results)
            for name in list(cameras) if results.cameras() and not self._options.copies else ():
                self._check_stop()
                if other := known_under(results, name, self._source.root, cameras[name]):
                    self._summary.renamed[name] = other
                    del cameras[name]
            self._summary.cameras = len(cameras)
            plans, scanned = {}, 0
            for camera, names in cameras.items():
                inventory, jobs = self._plan(results, camera, names, checked, scanned)
                scanned += len(names)
                if jobs:
                    plans[camera] = inventory, jobs
                else:
                    inventory.save()
            self._summary.known = scanned - sum(len(jobs) for _, jobs in plans.values())
            if plans:
                self._classify(plans, progress)
        self._cameras.commit()
        return self._summary

    def _plan(
        self, results: Results, camera: str, names: list[str], progress: Progress, scanned: int
    ) -> tuple[Inventory, list[Job]]:
        inventory = Inventory(results, self._cameras, camera, self._reader, self._import)
        changed = inventory.changed(names)
        scanned += len(names) - len(changed)
        progress("scanning files", scanned, self._source.count)
        if self._cluster:
            with closing(self._cluster.scans(changed, inventory.empty)) as scans:
                files = self._source.scan(changed, lambda name: inventory.scan(name, next(scans)), progress, scanned)
        else:
            files = self._source.scan(changed, inventory.scan, progress, scanned)
        jobs = inventory.plan(names, files) if files else []
        if jobs or not (record := self._cameras.record(camera)):
            crop, new = self._options.crop, any(job.earlier is None for job in jobs)
            self._cameras.open(camera, self._options.adjuster, **({"crop": crop and crop.text} if new else {}))
        else:  # its state stays on the disk
            check_adjuster(record, self._options.adjuster)
        return inventory, jobs

    def _check_stop(self) -> None:
        check_stop(self._stop)

    def _classify(self, plans: dict[str, tuple[Inventory, list[Job]]], progress: Progress) -> None:
        key, total = self._import(), sum(len(jobs) for _, jobs in plans.values())
        work = ((camera, inventory, job) for camera, (inventory, jobs) in plans.items() for job in jobs)
        sent, awaited = tee(
            (inventory, job, self._task(camera, inventory, job, key)) for camera, inventory, job in work
        )

        def of_file(done: int) -> Iterator[Part]:
            for part in parts:
                self._check_stop()
                yield part
                if part.last:
                    return
                progress(STAGE, done + part.share, total)

        with closing(self._read((task for _, _, task in sent), total)) as parts:
            try:
                for done, (inventory, job, task) in enumerate(awaited):
                    if not done and task.after < 0:  # the rate is not to count what an earlier run did of a clip
                        progress(STAGE, 0, total)
                    self._take(inventory, job, of_file(done))
                    if job is plans[task.camera][1][-1]:
                        inventory.save()
                    progress(STAGE, done + 1, total)
            except BaseException:
                self._stop.set()  # so that workers leave their clips
                raise

    def _task(self, camera: str, inventory: Inventory, job: Job, key: int) -> Task:
        task = Task(job.file, camera, key, self._options.detections.get(job.file.name))
        if not (row := job.earlier) or not row.classified:
            return task
        goes_on = row.unfinished and row.digest == job.file.digest
        return task.resumed(row, max(inventory.stored_frames(job), default=-1) if goes_on else -1)

    def _read(self, tasks: Iterable[Task], count: int) -> Generator[Part, None, None]:
        if self._cluster:
            return self._cluster.parts(tasks, count)
        workers = self._workers + 1  # which fills the core of one that waits for the disk or for Python's lock
        return ordered_parts(
            self._reader.parts, tasks, workers, lambda: AHEAD * workers, self._folder, self._stop, GATHERED
        )

    def _take(self, inventory: Inventory, job: Job, parts: Iterator[Part]) -> None:
        """Store one file. A clip goes part by part, so that memory does not grow and a later run can go on."""
        stored, id = inventory.stored_frames(job), None
        for reading, _ in parts:
            record = reading.record
            if record.status == "unread":
                self._source.check_present(job.file.name)
            new = Reading(replace(record, id=id), reading.frames) if id else inventory.settle(job, reading)
            if not new:
                if record.status != "unread":
                    self._summary.known += 1
                    return
            elif frames := [frame for frame in new.frames if frame.number not in stored]:
                self._cameras.answer(record.camera, frames, self._options.min_confidence, new.record)
                self._summary.frames += len(frames)
            elif record.status in ("ok", "partial"):
                inventory.amend(new.record)
            elif not id and not record.classified:
                self._cameras.record_failure(new.record)
            id = new.record.id if new else None
        files = self._summary.files
        files[record.status] += 1
        if record.error and files.total() - files["ok"] <= NAMED_FAILURES:
            log.warning("%s: %s", record.path, record.error)
