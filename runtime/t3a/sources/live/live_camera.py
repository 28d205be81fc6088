"""One live camera: hands the frames that are due to the pipeline, and keeps count of what became of them."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from t3a.base.errors import FrameError
from t3a.engine.pipeline import Pipeline
from t3a.media import Crop
from t3a.media.visit_picture import Kept, kept_of
from t3a.sources.live.config import Config
from t3a.sources.live.feeds.source import Shot
from t3a.sources.live.motion import MotionGate
from t3a.sources.live.status import CameraStatus

log = logging.getLogger(__name__)


class LiveCamera:
    """`classify` is called by one worker at a time. It serves one model and one config, and `status` outlasts it."""

    def __init__(self, name: str, config: Config, pipeline: Pipeline, status: CameraStatus | None = None) -> None:
        self.name, self.config, self.status = name, config.cameras[name], status or CameraStatus(name)
        self._pipeline, self._observer, self._cameras = pipeline, pipeline.observer, pipeline.cameras
        self._crop = Crop.parse(self.config.crop)
        rules = config.events.rules
        self._gate = MotionGate(self.config.motion, rules) if self.config.motion else None
        self._last_failure = ""
        self.detects = pipeline.featurizer.detector is not None
        self.wanted = config.wanted(name, pipeline.model)
        self._cameras.open(name, self.config.adjuster, crop=self.config.crop, visits=asdict(rules))
        self._cameras.announce(name, self.wanted)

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
                kept = partial(_kept_of_file, shot.frame, self._crop)
            else:
                picture = self._observer.prepare(frame := shot.frame(), crop=self._crop)
                if self._gate and not self._gate.passes(picture.pixels, shot.time.timestamp()):
                    status.still += 1
                    return
                began, kept = time.monotonic(), partial(kept_of, frame, self._crop)
                seen = self._observer.observe(picture, shot.time)
            inference = time.monotonic() - began
            options: dict[str, Any] = {"min_confidence": self.config.min_confidence, "file": file, "picture": kept}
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
        if self._gate and row.label != status.label:
            self._gate.unsettle()
        status.label, status.confidence = row.label, row.confidence or 0.0
        status.classified += 1


def _kept_of_file(read: Callable[[], np.ndarray | bytes], crop: Crop | None) -> Kept | None:
    """A drop folder is cleared out, and its names are used again."""
    try:
        return kept_of(read(), crop)
    except (OSError, FrameError):
        return None
