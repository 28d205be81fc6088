"""Keeps the `Condition` of each camera in use, and hands what changed in it to the commit that holds its frames."""

import logging
import sqlite3
import struct
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from t3a.engine.cameras.view_monitor import Condition
from t3a.media.view_signature import Sight
from t3a.store import CameraRecord, Results, faults
from t3a.store.faults import Change

log = logging.getLogger(__name__)


@dataclass
class _Held:
    condition: Condition
    saved: dict[str, bytes]  # the state that the store holds
    changes: list[Change] = field(default_factory=list)  # since then


class Unsaved(NamedTuple):
    camera: str
    state: dict[str, bytes]
    saved: dict[str, bytes]
    changes: list[Change]

    def write(self, connection: sqlite3.Connection) -> None:
        faults.save(connection, *self)


class Conditions:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}
        self._changed: set[str] = set()

    def see(self, results: Results, camera: CameraRecord, glance: np.ndarray | Sight, time: datetime, seq: int) -> None:
        held = self._load(results, camera.name)
        if held.condition.crop != (crop := camera.settings.get("crop")):  # which is another view
            self.accept(results, camera.name, time)
            held.condition.crop = crop
        if held.condition.due(time):
            self._changed.add(camera.name)
            for change in held.condition.see(glance, time, seq):
                held.changes.append(change)
                if change.seq is not None:
                    since = datetime.fromisoformat(change.time)
                    log.warning("camera %s seems %s, since %s", camera.name, change.kind, f"{since:%Y-%m-%d %H:%M}")

    def accept(self, results: Results, name: str, time: datetime) -> None:
        """End a camera's faults, and learn its view anew."""
        held = self._load(results, name)
        held.condition = Condition()
        held.changes += [Change(kind, time.isoformat()) for kind in faults.KINDS]
        self._changed.add(name)

    def unsaved(self, waiting: Collection[str]) -> list[Unsaved]:
        """Return what a commit should write. The rows of the cameras that are `waiting` are not in it."""
        due = {name: self._held[name] for name in sorted(self._changed) if name not in waiting}
        return [Unsaved(name, one.condition.state(), one.saved, [*one.changes]) for name, one in due.items()]

    def saved(self, written: Collection[Unsaved], loaded: Collection[str]) -> None:
        """Take note of a commit, and let go of the cameras that are no longer `loaded`."""
        for one in written:
            held = self._held[one.camera]
            held.saved, held.changes = one.state, held.changes[len(one.changes) :]
            if not held.changes and held.condition.state() == one.state:
                self._changed.remove(one.camera)
        self._held = {name: held for name, held in self._held.items() if name in loaded or name in self._changed}

    def _load(self, results: Results, name: str) -> _Held:
        if name not in self._held:
            saved = faults.saved_condition(results, name)
            try:
                self._held[name] = _Held(Condition(saved), saved)
            except (ValueError, TypeError, AttributeError, struct.error):
                log.warning("what was remembered of the view of camera %s is damaged, so it is learned anew", name)
                self._held[name] = _Held(Condition(), saved)
                self.accept(results, name, datetime.now().astimezone())
        return self._held[name]
