"""One live camera: hands the frames that are due to the pipeline, and keeps count of what became of them."""

import io
import logging
import time
from dataclasses import asdict, replace
from functools import partial

import numpy as np
from PIL import Image

from t3a.cards.files import CardFile, storable
from t3a.errors import FrameError
from t3a.live.config import Config
from t3a.live.motion import MotionGate
from t3a.live.sources.source import Shot
from t3a.live.status import CameraStatus
from t3a.media import Crop
from t3a.media.decode import decode
from t3a.pipeline import Pipeline
from t3a.store import Results

log = logging.getLogger(__name__)

SNAPSHOT_SIDE = 640
SNAPSHOT_QUALITY = 75


class LiveCamera:
    """`classify` is called by one worker at a time."""

    def __init__(self, name: str, config: Config, pipeline: Pipeline) -> None:
        self.name, self.config, self.status = name, config.cameras[name], CameraStatus(name)
        self._observer, self._cameras, self._out = pipeline.observer, pipeline.cameras, config.out
        self._crop = Crop.parse(self.config.crop)
        self._gate = MotionGate(self.config.motion) if self.config.motion else None
        self._last_failure = ""
        wanted, rules = config.events.wanted(pipeline.model.classes), config.events.rules
        self._cameras.open(name, self.config.adjuster, crop=self.config.crop, events=asdict(rules))
        self._import_key = self._import() if self.config.folder else 0
        self._cameras.announce(name, rules, wanted, snapshots=bool(config.mqtt and config.mqtt.snapshots))

    def stored(self, file: CardFile) -> str | None:
        """Return the status of a file's row, if it has one."""
        with Results.open(self._out) as results:
            return results.file_status(file.record(self.name, 0).id)

    def classify(self, shot: Shot) -> None:
        status, file = self.status, shot.file.record(self.name, self._import_key) if shot.file else None
        try:
            frame = shot.frame()
            picture = self._observer.prepare(frame, crop=self._crop)
            if self._gate and not self._gate.passes(picture.pixels):
                status.still += 1
                return
            began = time.monotonic()
            when = (file.time, file.time_source) if file and file.time and file.time_source else (shot.time, "given")
            seen = self._observer.observe(picture, *when)
            status.inference.add(time.monotonic() - began)
        except FrameError as error:
            status.failed += 1
            if file:
                self._cameras.record_failure(
                    replace(file, status="error" if file.fingerprint else "unread", error=str(error))
                )
            if (failure := f"{file.path}: {error}" if file else str(error)) != self._last_failure:
                log.warning("camera %s: %s", self.name, failure)
            self._last_failure = failure
            return
        ((row, _),) = self._cameras.answer(
            self.name, [seen], self.config.min_confidence, file, snapshot=partial(_snapshot, frame)
        )
        status.lag.add(time.monotonic() - shot.decoded)
        status.label, status.confidence = row.label, row.confidence or 0.0
        status.classified += 1

    def _import(self) -> int:
        assert self.config.folder
        root = storable(str(self.config.folder.resolve()))
        with Results.open(self._out) as results:
            for key, known in results.roots().items():
                if known == root:
                    return key
        with self._cameras.writing() as writer, writer.transaction():
            return writer.add_import(root)


def _snapshot(frame: np.ndarray | bytes) -> bytes:
    """Return a JPEG of the whole frame, uncropped."""
    image = (
        decode(frame, (SNAPSHOT_SIDE // 2, SNAPSHOT_SIDE)).image if isinstance(frame, bytes) else Image.fromarray(frame)
    )
    image.thumbnail((SNAPSHOT_SIDE, SNAPSHOT_SIDE), Image.Resampling.BILINEAR, reducing_gap=1.0)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=SNAPSHOT_QUALITY)
    return file.getvalue()
