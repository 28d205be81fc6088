"""Which cameras are in memory: each is loaded on first use, and unloaded when it idles or room is short."""

import math
import time
from dataclasses import replace

from t3a.adjusters import Head
from t3a.base.cores import usable_memory
from t3a.base.errors import InputError
from t3a.base.names import fold
from t3a.domain.records import CameraRecord, ModelRecord
from t3a.engine.cameras.camera import Camera
from t3a.engine.cameras.model_change import resumed, untaught
from t3a.store import Results

LOADED_BYTES = 128 << 20  # for all cameras in memory, where there is a store to unload them to
MOST_MEMORY = 1 / 8  # of the machine's, up to which that grows for cameras that keep coming back
FILL = 0.6  # the share of that room which is in use after a commit
IDLE_SECONDS = 600.0


class Cache:
    """For one thread at a time. `results` sees the latest commit. A camera may be given by any of its names."""

    def __init__(self, model: ModelRecord, head: Head, results: Results | None) -> None:
        self.model, self.head, self.results = model, head, results
        self.loaded: dict[str, Camera] = {}
        self.unsaved: set[str] = set()  # those that have changed since a commit took their state
        self._new: dict[str, str] = {}  # the names of those that were made here, by their folded form
        self._bytes, self._room = 0, float(LOADED_BYTES)
        self._crowded_out: dict[str, float] = {}  # in the middle of their work, and when

    @property
    def fullness(self) -> float:
        return self._bytes / self._room

    def find(self, name: str) -> CameraRecord | None:
        """Return a camera's record without loading its state, which may be damaged."""
        stored = self.results.find_camera(name) if self.results and name not in self.loaded else None
        camera = self.loaded.get(stored.name if stored else name) or self.loaded.get(self._new.get(fold(name), ""))
        return camera.record if camera else stored

    def record(self, name: str) -> CameraRecord:
        if record := self.find(name):
            return record
        if not self.results:
            raise InputError(f"there is no camera {name!r}; open its stream again")
        return self.results.camera(name)  # which raises, and names those that there are

    def load(self, name: str) -> Camera:
        if name not in self.loaded and (name := (record := self.record(name)).name) not in self.loaded:
            assert self.results
            self._add(camera := resumed(self.results, record))
            if camera.saved is None:
                self.change(name)
            if time.monotonic() - self._crowded_out.pop(name, -math.inf) < IDLE_SECONDS:
                self._room = max(self._room, min(self._room + camera.bytes / FILL, MOST_MEMORY * usable_memory()))
        self.loaded[name].used = time.monotonic()
        return self.loaded[name]

    def change(self, name: str) -> Camera:
        """Return a camera that the next commit will save."""
        camera = self.load(name)
        self.unsaved.add(camera.record.name)
        return camera

    def change_model(self, model: ModelRecord, head: Head) -> None:
        """All have been saved, and each follows when it is next loaded."""
        self.model, self.head = model, head
        self.loaded.clear()

    def put(self, camera: Camera) -> None:
        """Take a camera, in the place of any of its name."""
        if before := self.loaded.get(camera.record.name):
            camera.view, camera.snapshots = before.view, before.snapshots
        self._add(camera)
        self.change(camera.record.name)

    def record_or_new(self, name: str) -> CameraRecord:
        if record := self.find(name):
            return record
        self._new[fold(name)] = name
        # The ids of its frames must differ from those of one that had this name, and has been merged into another.
        gone = self.results.cameras_gone() if self.results else 0
        return CameraRecord(name, self.model.id, "", None, settings={"seed": f"{name} {gone}"} if gone else {})

    def start_afresh(self, name: str, kind: str) -> Camera:
        """Give a camera, which may be new, an adjuster that has learned nothing."""
        adjuster, record = untaught(name, kind, self.model, self.head), self.record_or_new(name)
        record = replace(record, model=self.model.id, adjuster=kind, max_supports=adjuster.max_supports)
        self.put(camera := Camera(self.model, record, adjuster))
        return camera

    def drop(self, name: str) -> None:
        """Forget what has become of a camera since it was last saved."""
        self.loaded.pop(name, None)
        self.unsaved.discard(name)

    def unload(self) -> None:
        """Drop idle cameras, and the longest unused ones until there is room. Call it with no commit under way."""
        self._bytes, now = 0, time.monotonic()
        self._new = {folded: name for folded, name in self._new.items() if name in self.unsaved}
        for name, camera in sorted(self.loaded.items(), key=lambda item: -item[1].used):
            size = camera.bytes
            spare = now - camera.used > IDLE_SECONDS or (self._bytes and self._bytes + size > FILL * self._room)
            if spare and name not in self.unsaved:
                del self.loaded[name]
                if camera.worked:
                    self._crowded_out[name] = camera.used
            else:
                self._bytes += size

    def _add(self, camera: Camera) -> None:
        self.loaded[camera.record.name] = camera
        self._bytes += camera.bytes
