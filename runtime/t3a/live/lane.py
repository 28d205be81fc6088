"""One camera's way from a frame that is due to its row and its event messages."""

import logging
import time
from dataclasses import asdict, replace
from functools import partial

from t3a.cards.files import CardFile, storable
from t3a.errors import FrameError
from t3a.live.announcer import Announcer, snapshot_of
from t3a.live.config import Config
from t3a.live.motion import MotionGate
from t3a.live.sources.source import Shot
from t3a.live.status import CameraStatus
from t3a.media import Crop, prepare
from t3a.runtime import Runtime
from t3a.store.outbox import Outbox

log = logging.getLogger(__name__)


class Lane:
    """`classify` is called by one worker at a time."""

    def __init__(self, name: str, config: Config, runtime: Runtime, outbox: Outbox) -> None:
        assert runtime._owner.writer
        self.name, self.camera, self.status = name, config.cameras[name], CameraStatus(name)
        self._runtime, self._owner, self._results = runtime, runtime._owner, runtime._owner.writer.results
        self._crop = Crop.parse(self.camera.crop)
        self._gate = MotionGate(self.camera.motion) if self.camera.motion else None
        self._last_failure = ""
        wanted, snapshots = config.events.wanted(runtime.classes), bool(config.mqtt and config.mqtt.snapshots)
        with self._owner.lock:
            before = self._results.find_camera(name)
            if before and before.seen and (crop := before.settings.get("crop")) != self.camera.crop:
                log.warning("camera %s had the crop %s, and now has %s", name, crop, self.camera.crop)
            self._owner.open_camera(
                name, self.camera.adjuster, crop=self.camera.crop, events=asdict(config.events.rules)
            )
            self._import_key = self._import() if self.camera.folder else 0
            self.announcer = Announcer(name, config.events.rules, wanted, self._results, outbox, snapshots=snapshots)

    def stored(self, file: CardFile) -> str | None:
        """Return the status of a file's row, if it has one."""
        with self._owner.lock:
            row = self._results.row("SELECT status FROM files WHERE id = ?", file.record(self.name, 0).id)
        return row[0] if row else None

    def classify(self, shot: Shot) -> None:
        status, file = self.status, shot.file.record(self.name, self._import_key) if shot.file else None
        try:
            frame = shot.frame()
            picture = prepare(frame, self._runtime._model.fit, crop=self._crop)
            if self._gate and not self._gate.passes(picture.pixels):
                status.still += 1
                return
            began = time.monotonic()
            when = (file.time, file.time_source) if file and file.time and file.time_source else (shot.time, "given")
            seen = self._runtime._observe(picture, *when)
            status.inference.add(time.monotonic() - began)
            with self._owner.lock:
                ((row, _),) = self._owner.classify(self.name, [seen], self.camera.min_confidence, file)
                self.announcer.add(row, partial(snapshot_of, frame))
        except FrameError as error:
            status.failed += 1
            if file:
                self._owner.record_failure(
                    replace(file, status="error" if file.fingerprint else "unread", error=str(error))
                )
            if (failure := f"{file.path}: {error}" if file else str(error)) != self._last_failure:
                log.warning("camera %s: %s", self.name, failure)
            self._last_failure = failure
            return
        status.lag.add(time.monotonic() - shot.decoded)
        status.label, status.confidence = row.label, row.confidence or 0.0
        status.classified += 1

    def _import(self) -> int:
        assert self.camera.folder
        root = storable(str(self.camera.folder.resolve()))
        for key, known in self._results.roots().items():
            if known == root:
                return key
        with self._owner.at_once() as writer:
            return writer.add_import(root)
