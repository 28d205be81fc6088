"""Which cameras are in memory: each is loaded on first use, and unloaded when it idles or room is short."""

import math
import time
from dataclasses import replace

from t3a.adjusters import Head
from t3a.base.cores import usable_memory
from t3a.base.errors import InputError
from t3a.engine.cameras.camera import Camera
from t3a.engine.cameras.model_change import resumed, untaught
from t3a.store import CameraRecord, ModelRecord, Results

LOADED_BYTES = 128 << 20  # for all cameras in memory, where there is a store to unload them to
MOST_MEMORY = 1 / 8  # of the machine's, up to which that grows for cameras that keep coming back
FILL = 0.6  # the share of that room which is in use after a commit
IDLE_SECONDS = 600.0
MAX_BEHIND = 2048  # frames by which a live camera's saved state may lag its rows


class Roster:
    """For one thread at a time."""

    def __init__(self, model: ModelRecord, head: Head, results: Results | None) -> None:
        self.loaded: dict[str, Camera] = {}
        self.unsaved: set[str] = set()  # those that have changed since a commit took their state
        self._model, self._head, self._results = model, head, results
        self._bytes, self._room = 0, float(LOADED_BYTES)
        self._crowded_out: dict[str, float] = {}  # in the middle of their work, and when

    @property
    def fullness(self) -> float:
        return self._bytes / self._room

    def record(self, name: str) -> CameraRecord | None:
        """Return a camera's record without loading its state, which may be damaged."""
        camera = self.loaded.get(name)
        return camera.record if camera else self._results.find_camera(name) if self._results else None

    def load(self, name: str) -> Camera:
        if name not in self.loaded:
            if not (self._results and (record := self._results.find_camera(name))):
                raise InputError(f"there is no camera {name!r}; open its stream again")
            self._add(camera := resumed(self._results, record))
            if camera.saved is None or record.behind:
                self.change(name)
            if time.monotonic() - self._crowded_out.pop(name, -math.inf) < IDLE_SECONDS:
                self._room = max(self._room, min(self._room + camera.bytes / FILL, MOST_MEMORY * usable_memory()))
        self.loaded[name].used = time.monotonic()
        return self.loaded[name]

    def change(self, name: str) -> Camera:
        """Return a camera that the next commit will save."""
        camera = self.answering(name)
        camera.altered = True
        return camera

    def answering(self, name: str) -> Camera:
        """Return a camera whose rows the next commit will save, with its state unless that `may_lag`."""
        camera = self.load(name)
        self.unsaved.add(name)
        return camera

    def may_lag(self, camera: Camera) -> bool:
        """One that is `behind` stays in memory, so it must catch up before it is unloaded."""
        spare = self.fullness > FILL or time.monotonic() - camera.used > IDLE_SECONDS
        return not (camera.altered or spare) and camera.record.behind < MAX_BEHIND

    def due(self, *, sparing: bool) -> set[str]:
        """Name the cameras that a commit should save."""
        behind = {name: camera for name, camera in self.loaded.items() if camera.record.behind}
        return self.unsaved | {name for name, camera in behind.items() if not (sparing and self.may_lag(camera))}

    def put(self, camera: Camera) -> None:
        """Take a camera, in the place of any of its name."""
        self._add(camera)
        self.change(camera.record.name)

    def start_afresh(self, name: str, kind: str) -> None:
        """Give a camera, which may be new, an adjuster that has learned nothing."""
        adjuster, model = untaught(name, kind, self._model, self._head), self._model
        record = self.record(name) or CameraRecord(name, model.id, kind, None)
        record = replace(record, model=model.id, adjuster=kind, max_supports=adjuster.max_supports)
        self.put(Camera(model, record, adjuster))

    def unload(self) -> None:
        """Drop idle cameras, and the longest unused ones until there is room. Call it with no commit under way."""
        self._bytes, now = 0, time.monotonic()
        for name, camera in sorted(self.loaded.items(), key=lambda item: -item[1].used):
            size = camera.bytes
            spare = now - camera.used > IDLE_SECONDS or (self._bytes and self._bytes + size > FILL * self._room)
            if spare and name not in self.unsaved and not camera.record.behind:
                del self.loaded[name]
                if camera.worked:
                    self._crowded_out[name] = camera.used
            else:
                self._bytes += size

    def _add(self, camera: Camera) -> None:
        self.loaded[camera.record.name] = camera
        self._bytes += camera.bytes
