"""Turns one camera's frames into the messages that say when its events start and end."""

import copy
import json
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any

from t3a.engine.cameras.best_frames import BestFrames
from t3a.store import FrameRecord, Results
from t3a.store.events import Event, EventRules, EventTracker
from t3a.store.outbox import Outbox
from t3a.store.timeline import thinned_until

MESSAGE_VERSION = 1


class Announcer:
    """`Cameras` calls it with each answer, so that a frame and its messages fall into one commit.

    Silence and stopping end an event for the listeners, but not for the tracker. So the events stay those that the
    stored frames give, and one that goes on after all (a late upload, a quick restart) starts again under its id.
    """

    def __init__(
        self,
        camera: str,
        rules: EventRules,
        wanted: frozenset[str],
        results: Results,
        outbox: Outbox,
        best: BestFrames,
        *,
        snapshots: bool,
    ) -> None:
        self._camera, self._outbox = camera, outbox
        self._results, self._best, self._with_snapshots = results, best, snapshots
        self._snapshots: dict[str, bytes] = {}  # by frame id, of those that may yet be a best frame
        self._last_frame: float | None = time.monotonic()  # None once the listeners know that the event is over
        self._over: tuple[str, int] | None = None  # the id and length with which it was ended
        self._first_seq, self._started = outbox.progress(camera)
        self.follow(rules, wanted)

    def follow(self, rules: EventRules, wanted: frozenset[str]) -> None:
        """Go on from the committed frames, by these rules and the model in use. An event under way is not ended."""
        self._gap, self._wanted = rules.gap, wanted
        self._tracker = EventTracker(rules, self._results.model.all_roles)
        self._resume()

    def add(self, frame: FrameRecord, snapshot: Callable[[], bytes] | None) -> None:
        ended = self._tracker.add(frame)
        candidates = self._tracker.candidates
        if snapshot and self._with_snapshots and frame.id in candidates:
            self._snapshots[frame.id] = snapshot()
        for event in ended:
            self._end(event)
        if current := self._tracker.current:
            self._first_seq = current.first.seq
            self._start(current)
        self._snapshots = {id: jpeg for id, jpeg in self._snapshots.items() if id in candidates}
        self._best.narrow(self._camera, candidates)
        self._last_frame, self._over = time.monotonic(), None
        self._outbox.set_progress(self._camera, self._first_seq, self._started)

    @property
    def quiet(self) -> bool:
        return self._last_frame is not None and time.monotonic() - self._last_frame > self._gap

    def end(self) -> None:
        for event in copy.deepcopy(self._tracker).close():
            self._end(event)
            self._over = event.id, event.frames
        self._last_frame = None
        self._outbox.set_progress(self._camera, self._first_seq, self._started)

    def _resume(self) -> None:
        """Go through the frames of the event that was under way, and any that another command has added since."""
        for frame in self._results.frames(
            self._camera, max(self._first_seq, thinned_until(self._results, self._camera))
        ):
            for event in self._tracker.add(frame):
                if self._started and self._started["id"] == event.id:
                    self._end(event)
        current = self._tracker.current
        if self._started and not (current and current.id == self._started["id"]):  # its frames are gone
            end = self._started | {"type": "end", "end": self._started["start"]}
            self._outbox.add(self._camera, json.dumps(end), None)
            self._started = None
        if not self._started:
            self._over = next(((event.id, event.frames) for event in copy.deepcopy(self._tracker).close()), None)
        self._first_seq = current.first.seq if current else self._first_seq
        self._outbox.set_progress(self._camera, self._first_seq, self._started)

    def _start(self, event: Event) -> None:
        if not self._started and event.label in self._wanted and not event.best.uncertain:
            self._started = self._send("start", event)

    def _end(self, event: Event) -> None:
        self._best.settle([frame.id for frame in event.telling(self._results.model)])
        if self._over != (event.id, event.frames):
            self._start(event)
            if self._started:
                self._send("end", event)
        self._started = None

    def _send(self, kind: str, event: Event) -> dict[str, Any]:
        best = event.best
        message = {
            "version": MESSAGE_VERSION,
            "type": kind,
            "id": event.id,
            "camera": event.camera,
            "label": event.label,
            "confidence": round(best.confidence or 0.0, 4),
            "start": _stamp(event.start),
            "end": _stamp(event.end) if kind == "end" else None,
            "frames": event.frames,
            "best_frame": best.id,
            "file": best.file.path if best.file else None,
        }
        snapshot = self._snapshots.get(best.id) or self._results.thumbnail(best.id) if self._with_snapshots else None
        self._outbox.add(self._camera, json.dumps(message), snapshot)
        return message


def _stamp(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds")
