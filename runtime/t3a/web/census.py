"""Figures that take a pass over the whole store. They are worked out in the background, and no request waits long."""

import threading
import time
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

from t3a.outputs.review_priority import Candidate, candidate_of
from t3a.store import Results, revisions
from t3a.store.visits import CameraVisits, Visit, frames_of
from t3a.web import report
from t3a.web.folder import Folder

WAIT_SECONDS = 0.05
REST = 20  # times as long as a pass took, before new frames alone bring another


class _Job:
    """Runs `work` on request, on a thread of its own and one at a time."""

    def __init__(self, work: Callable[[], None]) -> None:
        self._work, self._lock = work, threading.Lock()
        self._thread: threading.Thread | None = None
        self._error: Exception | None = None

    def finish(self, due: bool) -> bool:
        """Start it if it is `due`, and wait a moment. Returns whether all that was due has been done."""
        with self._lock:
            earlier = bool(self._thread and self._thread.is_alive())
            if due and not earlier and not self._error:
                self._thread = threading.Thread(target=self._run, name="t3a-count", daemon=True)
                self._thread.start()
            thread = self._thread
        if thread:
            thread.join(WAIT_SECONDS)
        error, self._error = self._error, None
        if error:
            raise error
        return not (earlier or (thread and thread.is_alive()))

    def _run(self) -> None:
        try:
            self._work()
        except Exception as error:  # for the next request to raise
            self._error = error


class Charts:
    def __init__(self, folder: Folder, deployments: Path | None) -> None:
        self._folder, self._deployments, self._job = folder, deployments, _Job(self._count)
        self._data: object = None
        self._stamp, self._rested = (-1, -1), 0.0

    def latest(self) -> dict[str, Any]:
        stamp = self._folder.stamp()
        due = stamp[1] != self._stamp[1] or (stamp != self._stamp and time.monotonic() > self._rested)
        return {"counting": not self._job.finish(due), "data": self._data}

    def _count(self) -> None:
        stamp, began = self._folder.stamp(), time.thread_time()
        with self._folder.reading_at_length() as results:
            self._data = report.chart_data(results, deployments=self._deployments, gap=None)
        self._stamp, self._rested = stamp, time.monotonic() + REST * (time.thread_time() - began)


class Census:
    """Every visit, for the progress and the order of review. Between passes it follows new frames and corrections."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._job = folder, _Job(self._update)
        self._visits: dict[str, dict[int, Candidate]] = {}  # by camera, and the `seq` of the first frame
        self._published: dict[str, list[Candidate]] | None = None
        self._newest, self._rested = revisions.Newest(0, 0), 0.0
        self._stamp = self._passed = -1, -1  # as of the last update, and of the last pass

    def progress(self, camera: str, label: str) -> dict[str, Any]:
        done = self._refresh()
        reviewed = [one.reviewed for one in self._of(camera) if not label or label in one.labels]
        return {"visits": len(reviewed), "reviewed": sum(reviewed), "counting": not done}

    def candidates(self, camera: str | None) -> list[Candidate] | None:
        """Return None until the first pass is over."""
        self._refresh()
        return None if self._published is None else self._of(camera)

    def _refresh(self) -> bool:
        stamp = self._folder.stamp()
        return self._job.finish(stamp != (self._passed if time.monotonic() > self._rested else self._stamp))

    def _of(self, camera: str | None) -> list[Candidate]:
        published = self._published or {}
        return published.get(camera, []) if camera else list(chain.from_iterable(published.values()))

    def _update(self) -> None:
        stamp, began = self._folder.stamp(), time.thread_time()
        with self._folder.reading_at_length() as results:
            if self._rested:
                self._follow(results)
                self._publish()
            if time.monotonic() > self._rested:  # only a pass finds frames that were removed, or moved in time
                self._rested = 0.0
                self._pass(results)
                self._publish()
                self._passed, self._rested = stamp, time.monotonic() + REST * (time.thread_time() - began)
            self._newest, self._stamp = revisions.newest(results), stamp

    def _publish(self) -> None:
        self._published = {camera: list(visits.values()) for camera, visits in self._visits.items()}

    def _pass(self, results: Results) -> None:
        self._visits = {}
        for camera in results.cameras():
            for visit in CameraVisits(results, camera.name):
                self._add(results, visit)

    def _follow(self, results: Results) -> None:
        finders: dict[str, CameraVisits] = {}
        done = set()
        for frame in revisions.frames_since(results, self._newest):
            if frame.camera not in finders:
                finders[frame.camera] = CameraVisits(results, frame.camera)
            if (visit := finders[frame.camera].of(frame)) and visit.id not in done:
                done.add(visit.id)
                for one in frames_of(results, visit):  # new frames may have joined several visits into one
                    self._visits.get(visit.camera, {}).pop(one.seq, None)
                self._add(results, visit)

    def _add(self, results: Results, visit: Visit) -> None:
        self._visits.setdefault(visit.camera, {})[visit.first.seq] = candidate_of(results, visit)
