"""Turns one camera's frames into the messages that say when its visits start and end."""

import json
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from t3a.domain.records import CameraRecord, FrameRecord
from t3a.domain.tally import Visit
from t3a.domain.visits import Cutter, VisitRules
from t3a.engine.cameras.best_frames import BestFrames
from t3a.store import Results, visits
from t3a.store.outbox import Outbox
from t3a.store.rows import respelled

MESSAGE_VERSION = 1


class Announcer:
    """`Cameras` calls it with each answer, so that a frame and its messages fall into one commit.

    It cuts visits as the store does. Silence and stopping end one only for the listeners, so one that goes on after
    all (a late upload, a quick restart) starts again under its id.
    """

    def __init__(self, camera: CameraRecord, results: Results, outbox: Outbox, best: BestFrames) -> None:
        self.wanted, self.with_snapshots = frozenset[str](), False
        self.started: dict[str, Any] | None = camera.settings.get("announced")  # the message whose end is owed
        self._camera, self._results, self._outbox, self._best = camera.name, results, outbox, best
        self._snapshots: dict[str, bytes] = {}  # by frame id, of those that may yet be a best frame
        self._last_frame: float | None = time.monotonic()  # None once the listeners know that the visit is over
        self._over: tuple[str, int] | None = None  # the id and length with which it was ended
        self.follow(camera)

    def follow(self, camera: CameraRecord) -> None:
        """Go on from the committed frames, by the camera's rules and the model in use."""
        results, self._rules = self._results, VisitRules.of(camera)
        self._cutter, self._spellings = Cutter(self._rules, results.model), results.spellings
        owed = visits.find_visit(results, self.started["id"]) if self.started else None
        last = next(visits.before(results, self._camera), None)
        for frame in visits.frames_of(results, last) if last else ():
            self._cutter.add(frame)
        if owed and not (last and last.id == owed.id):
            self._end(owed)
        elif self.started and not owed:  # its frames are gone
            self._outbox.add(
                self._camera, json.dumps(self.started | {"type": "end", "end": self.started["start"]}), None
            )
            self.started = None
        if last and not self.started:
            self._over = last.id, last.frames

    def add(self, frame: FrameRecord, snapshot: Callable[[], bytes] | None) -> None:
        ended, candidates = self._cutter.add(respelled(frame, self._spellings)), self._cutter.candidates
        if snapshot and self.with_snapshots and frame.id in candidates:
            self._snapshots[frame.id] = snapshot()
        if ended:
            self._end(ended)
        if not self.started and (current := self._cutter.current()):
            self._start(current)
        self._snapshots = {id: jpeg for id, jpeg in self._snapshots.items() if id in candidates}
        self._best.narrow(self._camera, candidates)
        self._last_frame, self._over = time.monotonic(), None

    @property
    def quiet(self) -> bool:
        return self._last_frame is not None and time.monotonic() - self._last_frame > self._rules.gap

    def end(self) -> None:
        if visit := self._cutter.current():
            self._end(visit)
            self._over = visit.id, visit.frames
        self._last_frame = None

    def _start(self, visit: Visit, *, ending: bool = False) -> None:
        """One that is never sure is announced when it ends."""
        wanted = any(self._spellings.get(label, label) == visit.label for label in self.wanted)
        if not self.started and wanted and (ending or not visit.sightings[0].uncertain):
            self.started = self._send("start", visit)

    def _end(self, visit: Visit) -> None:
        self._best.settle([one.best.id for one in visit.sightings])
        if self._over != (visit.id, visit.frames):
            self._start(visit, ending=True)
            if self.started:
                self._send("end", visit)
        self.started = None

    def _send(self, kind: str, visit: Visit) -> dict[str, Any]:
        best = visit.sightings[0].best
        message = {
            "version": MESSAGE_VERSION,
            "type": kind,
            "id": self.started["id"] if self.started else visit.id,
            "camera": visit.camera,
            "label": visit.label,
            "confidence": round(best.confidence or 0.0, 4),
            "start": _stamp(visit.start),
            "end": _stamp(visit.end) if kind == "end" else None,
            "frames": visit.frames,
            "best_frame": best.id,
            "file": best.file.path if best.file else None,
        }
        snapshot = self._snapshots.get(best.id) or self._results.thumbnail(best.id) if self.with_snapshots else None
        self._outbox.add(self._camera, json.dumps(message), snapshot)
        return message


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
