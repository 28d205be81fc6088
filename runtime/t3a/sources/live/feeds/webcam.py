"""A camera that is plugged into this machine, through OpenCV."""

import threading
import time
from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import Any

import cv2
import numpy as np

from t3a.sources.live.config import CameraConfig
from t3a.sources.live.feeds.source import Dropout, Pace, Relay, Shot

SILENT = 0  # OpenCV's log level


class WebcamSource:
    def __init__(self, camera: CameraConfig, phase: float) -> None:
        self._camera, self._phase = camera, phase
        self._relay = Relay(self._frames, camera.timeout)

    def shots(self, stop: threading.Event) -> Generator[Shot, None, None]:
        with closing(self._relay.batches(stop)) as batches:
            for batch in batches:
                for _, pixels in batch:
                    if pixels is not None:
                        yield Shot(partial(cv2.cvtColor, pixels, cv2.COLOR_BGR2RGB))

    def _frames(self) -> Generator[np.ndarray | None, None, None]:
        """Grab every frame, so that the driver's queue never holds old ones, and decode those that are due."""
        assert self._camera.webcam is not None
        # It would warn at every attempt, for months. The function moved in OpenCV 4.13.
        logging: Any = getattr(cv2.utils, "logging", cv2)
        logging.setLogLevel(SILENT)
        capture, pace = cv2.VideoCapture(self._camera.webcam), Pace(self._camera.fps, self._phase)
        try:
            if not capture.isOpened():
                raise Dropout("it cannot be opened; is it plugged in, unused, and open to this user?")
            while capture.grab():
                yield capture.retrieve()[1] if pace.takes(time.monotonic()) else None
            raise Dropout("it stopped sending frames")
        finally:
            capture.release()
