"""Turns one camera's frames into the messages that say when its visits start and end."""

import json
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from t3a.domain.records import CameraRecord, FrameRecord
from t3a.domain.tally import SURE, Sighting, Visit
from t3a.domain.visits import Cutter, VisitRules
from t3a.engine.cameras.best_frames import BestFrames
from t3a.media.visit_picture import Kept
from t3a.store import Results, visits
from t3a.store.outbox import Outbox
from t3a.store.rows import respelled

MESSAGE_VERSION = 1


@dataclass(frozen=True)
class Wanted:
    """What a camera's listeners want to hear of."""

    labels: frozenset[str] | None = None  # None is all, also those that only a detector gives
    ignore: frozenset[str] = frozenset()
    min_confidence: float | None = None  # the user's own, and not the model's

    def has(self, *names: str) -> bool:
        """Whether the label of these names is among them."""
        return (self.labels is None or not self.labels.isdisjoint(names)) and self.ignore.isdisjoint(names)


class Announcer:
    """`Cameras` calls it with each answer, so that a frame and its messages fall into one commit.

    It cuts visits as the store does. Silence and stopping end one only for the listeners, so one that goes on after
    all (a late upload, a quick restart) starts again under its id.
    """

    def __init__(
        self, camera: CameraRecord, wanted: Wanted, results: Results, outbox: Outbox, best: BestFrames
    ) -> None:
        self.wanted = wanted
        self.started: dict[str, Any] | None = camera.settings.get("announced")  # the message whose end is owed
        self.state: dict[str, Any] | None = None  # for a camera that watches one: the start of the present state
        self._camera, self._results, self._outbox, self._best = camera.name, results, outbox, best
        self._told = {self.started["label"]} if self.started else set()  # the labels that this visit has started with
        self._last_frame: float | None = time.monotonic()  # None once the listeners know that the visit is over
        self.follow(camera)

    def follow(self, camera: CameraRecord) -> None:
        """Go on from the committed frames, by the camera's rules and the model in use."""
        results, self._rules = self._results, VisitRules.of(camera)
        self._cutter, self._latest = Cutter(self._rules, results.model), deque[FrameRecord]((), self._rules.lasting)
        self._model = results.model
        owed = visits.find_visit(results, self.started["id"]) if self.started else None
        last = next(visits.before(results, self._camera), None)
        for frame in visits.frames_of(results, last) if last else ():
            self._cutter.add(frame)
        if owed and not (last and last.id == owed.id):
            self._end(owed)
        elif self.started and not owed:  # its frames are gone
            self._outbox.add(self._camera, json.dumps(self.started | {"type": "end", "end": self.started["start"]}))
            self.started, self._told = None, set()
        self._note_state(self._cutter.current())

    def add(self, frame: FrameRecord, picture: Callable[[], Kept | None] | None) -> None:
        frame = respelled(frame, self._model.spellings)
        ended, candidates = self._cutter.add(frame), self._cutter.candidates
        if picture and frame.id in candidates and (kept := picture()):
            self._best.hold(self._camera, frame.id, kept)
        if ended:
            self._end(ended)
        self._latest.append(frame)
        if visit := self._cutter.current():
            self._start(visit)
        self._note_state(visit)
        self._best.narrow(self._camera, candidates)
        self._last_frame = time.monotonic()

    @property
    def quiet(self) -> bool:
        return self._last_frame is not None and time.monotonic() - self._last_frame > self._rules.gap

    def end(self) -> None:
        if visit := self._cutter.current():
            self._end(visit)
        self._last_frame = None

    def _start(self, visit: Visit) -> None:
        """A visit starts once, and again only for another species that surely joins it."""
        for one in filter(self._is_wanted, visit.sightings[: 1 if self._cutter.watches_state else None]):
            if self._is_there(visit, one) and (not self.started or self._joins(visit, one)):
                self.started = self._send("start", visit, one)
                self._told.add(one.label)

    def _note_state(self, visit: Visit | None) -> None:
        if not (visit and self._cutter.watches_state):
            self.state = None
        elif self._is_there(visit, one := visit.sightings[0]):
            same = self.state and (self.state["id"], self.state["label"]) == (visit.id, one.label)
            self.state = self.state if same else _message("start", visit, one)

    def _is_wanted(self, one: Sighting) -> bool:
        return self.wanted.has(one.label, *(old for old, new in self._model.spellings.items() if new == one.label))

    def _is_there(self, visit: Visit, one: Sighting) -> bool:
        """That something is there may be sure although its species is not."""
        least, presence = self.wanted.min_confidence, 1 - visit.emptiness
        if not one.uncertain:
            return True
        if self._cutter.watches_state or self._is_empty(one.label):
            return least is None
        if least is not None:
            return presence > least
        return presence >= SURE or one.frames > 1 or one.best.file is not None  # a still was taken for a cause

    def _joins(self, visit: Visit, one: Sighting) -> bool:
        """A label that merely flickers is no news."""
        if one.label in self._told or self._cutter.watches_state:
            return False
        lasts = sum(one.label in frame.labels for frame in self._latest) == self._rules.lasting
        return all(map(self._is_empty, self._told)) or (not one.uncertain and (lasts or len(visit.sightings) > 1))

    def _is_empty(self, label: str) -> bool:
        return self._model.role_of(label) == "empty"

    def _end(self, visit: Visit) -> None:
        if self.started:
            self._send("end", visit, next(filter(self._is_wanted, visit.sightings), visit.sightings[0]))
        self._best.settle([one.best.id for one in visit.sightings])
        self.started, self._told = None, set()

    def _send(self, kind: str, visit: Visit, one: Sighting) -> dict[str, Any]:
        message = _message(kind, visit, one) | ({"id": self.started["id"]} if self.started else {})
        self._best.show(self._camera, one.best.id)
        self._outbox.add(self._camera, json.dumps(message))
        return message


def _message(kind: str, visit: Visit, one: Sighting) -> dict[str, Any]:
    boxes = [subject.box for subject in one.best.subjects or () if subject.label == one.label]
    box = boxes[0] if boxes else one.best.box
    return {
        "version": MESSAGE_VERSION,
        "type": kind,
        "id": visit.id,
        "camera": visit.camera,
        "label": one.label,
        "confidence": round(one.best.confidence or 0.0, 4),
        "start": visit.start.isoformat(timespec="milliseconds"),
        "end": visit.end.isoformat(timespec="milliseconds") if kind == "end" else None,
        "frames": visit.frames,
        "best_frame": one.best.id,
        "file": one.best.file.path if one.best.file else None,
        "uncertain": one.uncertain,
        "box": box and [round(share, 4) for share in box],
        "count": one.count or len(boxes) or None,
        "labels": visit.labels,
    }
