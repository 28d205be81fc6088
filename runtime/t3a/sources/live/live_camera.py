"""One live camera: hands the frames that are due to the pipeline, and keeps count of what became of them."""

import io
import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np
from PIL import Image

from t3a.base.errors import FrameError
from t3a.engine.pipeline import Pipeline
from t3a.media import Crop
from t3a.media.decode import decode
from t3a.media.view_signature import glance_of
from t3a.media.visit_picture import Kept, kept_of
from t3a.sources.live.config import Config
from t3a.sources.live.feeds.source import Shot
from t3a.sources.live.motion import MotionGate
from t3a.sources.live.status import CameraStatus

log = logging.getLogger(__name__)

SNAPSHOT_SIDE = 640
SNAPSHOT_QUALITY = 75


class LiveCamera:
    """`classify` is called by one worker at a time. It serves one model and one config, and `status` outlasts it."""

    def __init__(self, name: str, config: Config, pipeline: Pipeline, status: CameraStatus | None = None) -> None:
        self.name, self.config, self.status = name, config.cameras[name], status or CameraStatus(name)
        self._pipeline, self._observer, self._cameras = pipeline, pipeline.observer, pipeline.cameras
        self._crop = Crop.parse(self.config.crop)
        self._gate = MotionGate(self.config.motion) if self.config.motion else None
        self._last_failure = ""
        wanted, rules = config.events.wanted(pipeline.model.classes), config.events.rules
        self._cameras.open(name, self.config.adjuster, crop=self.config.crop, visits=asdict(rules))
        self._cameras.announce(name, wanted, snapshots=bool(config.mqtt and config.mqtt.snapshots))

    def classify(self, shot: Shot, timed: Callable[[str, float, float], None] | None = None) -> None:
        """`timed` is given the camera's name, and the frame's lag and time in the featurizer, in seconds."""
        status, file, began = self.status, None, time.monotonic()
        kept: Callable[[], Kept | None]
        try:
            if shot.file:
                if not (reading := shot.file()):
                    return
                if not reading.frames:
                    self._cameras.record_failure(reading.record)
                    raise FrameError(f"{reading.record.path}: {reading.record.error}")
                file, (seen,) = reading
                snapshot = partial(_snapshot_of_file, shot.frame, seen.thumbnail)
                kept = partial(_kept_of_file, shot.frame, self._crop)
            else:
                picture = self._observer.prepare(frame := shot.frame(), crop=self._crop)
                if self._gate and not self._gate.passes(picture.pixels):
                    status.still += 1  # as all frames of a covered camera are
                    self._cameras.glance(self.name, glance_of(picture.decoded.image), shot.time)
                    return
                began, snapshot, kept = time.monotonic(), partial(_snapshot, frame), partial(kept_of, frame, self._crop)
                seen = self._observer.observe(picture, shot.time)
            inference = time.monotonic() - began
            options = {"min_confidence": self.config.min_confidence, "file": file, "snapshot": snapshot}
            row, _ = self._pipeline.answer(self.name, seen, shot.frame, self._crop, **options)
        except FrameError as error:
            status.failed += 1
            if str(error) != self._last_failure:
                log.warning("camera %s: %s", self.name, error)
            self._last_failure = str(error)
            return
        status.lag = time.monotonic() - shot.decoded
        if timed:
            timed(self.name, status.lag, inference)
        self._cameras.keep(self.name, row.id, kept)
        status.label, status.confidence = row.label, row.confidence or 0.0
        status.classified += 1


def _kept_of_file(read: Callable[[], np.ndarray | bytes], crop: Crop | None) -> Kept | None:
    """A drop folder is cleared out, and its names are used again."""
    try:
        return kept_of(read(), crop)
    except (OSError, FrameError):
        return None


def _snapshot_of_file(read: Callable[[], np.ndarray | bytes], thumbnail: bytes) -> bytes:
    try:
        return _snapshot(read())
    except (OSError, FrameError):  # it is being replaced already
        return thumbnail


def _snapshot(frame: np.ndarray | bytes) -> bytes:
    """Return a JPEG of the whole frame, uncropped."""
    image = (
        decode(frame, (SNAPSHOT_SIDE // 2, SNAPSHOT_SIDE)).image if isinstance(frame, bytes) else Image.fromarray(frame)
    )
    image.thumbnail((SNAPSHOT_SIDE, SNAPSHOT_SIDE), Image.Resampling.BILINEAR, reducing_gap=1.0)
    file = io.BytesIO()
    image.save(file, "JPEG", quality=SNAPSHOT_QUALITY)
    return file.getvalue()
