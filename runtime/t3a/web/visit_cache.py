"""Figures that take a pass over the whole store. They are worked out in the background, and no request waits long."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from t3a.outputs.review_priority import Candidate, candidate_of
from t3a.store import visits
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


class VisitCache:
    """What the order of review needs to know of every visit. It looks again only at those that have changed."""

    def __init__(self, folder: Folder) -> None:
        self._folder, self._job = folder, _Job(self._update)
        self._visits: dict[int, Candidate] | None = None  # by key
        self._stamp = -1, -1

    def candidates(self, camera: str | None) -> list[Candidate] | None:
        """Return None until the first pass is over."""
        self._job.finish(self._folder.stamp() != self._stamp)
        return None if self._visits is None else [one for one in self._visits.values() if camera in (None, one.camera)]

    def _update(self) -> None:
        stamp, known = self._folder.stamp(), self._visits or {}
        with self._folder.reading_at_length() as results:
            self._visits = {
                key: known.get(key) or candidate_of(results, visits.with_key(results, camera, key))
                for key, camera in visits.keys(results).items()
            }
        self._stamp = stamp
