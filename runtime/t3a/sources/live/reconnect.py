"""Keeps one camera connected: it tries again for ever, and says what changes."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

from t3a.sources.live.config import CameraConfig
from t3a.sources.live.feeds.source import Dropout, Shot, Source
from t3a.sources.live.status import CameraStatus

log = logging.getLogger(__name__)

FIRST_WAIT = 0.5  # seconds from the start of one attempt to the start of the next; it doubles
LONGEST_WAIT = 4.0
LONGEST_LOGIN_WAIT = 30.0  # cameras lock an account that fails too often
STEADY = 10.0  # seconds of frames after which a connection counts as good


def make_source(camera: CameraConfig, phase: float = 0.0) -> Source:
    if camera.webcam is not None:
        from t3a.sources.live.feeds.webcam import WebcamSource

        return WebcamSource(camera, phase)
    from t3a.sources.live.feeds.video import VideoSource

    return VideoSource(camera, phase)


def as_dropout(error: Exception) -> Dropout:
    """An error that nobody foresaw is named by its type alone, because its text may hold a URL."""
    return error if isinstance(error, Dropout) else Dropout(f"reading it failed with {type(error).__name__}")


def follow(
    source: Source, shown: str, status: CameraStatus, take: Callable[[Shot], None], stop: threading.Event
) -> None:
    """Pass the source's frames to `take` until `stop` is set, or a file has been played."""
    wait, live = FIRST_WAIT, f"camera {status.name} ({shown}) is live"
    said: set[str] = set()  # so that neither a long outage nor a stream that keeps breaking off fills the log
    while True:
        began, live_since = time.monotonic(), None
        try:
            with closing(source.shots(stop)) as shots:
                for shot in shots:
                    if live_since is None:
                        live_since = time.monotonic()
                        status.state, status.problem = "live", None
                        _say_once(said, logging.INFO, live)
                    if said and time.monotonic() - live_since > STEADY:
                        wait, said = FIRST_WAIT, set()
                    if shot:
                        take(shot)
            if not stop.is_set():
                status.state = "finished"
                log.info("camera %s (%s) has been played to its end", status.name, shown)
            return
        except Exception as error:
            # Only its words are kept: the error itself would keep the dead connection's decoder alive.
            problem, refused_login = str(as_dropout(error)), as_dropout(error).refused_login
        if stop.is_set():
            return
        if live_since is None and live in said:
            said = set()
        status.state, status.problem = "down", problem
        _say_once(said, logging.WARNING, f"camera {status.name} ({shown}) is down: {problem}. Trying again.")
        wait = min(wait, LONGEST_LOGIN_WAIT if refused_login else LONGEST_WAIT)
        if stop.wait(max(began + wait - time.monotonic(), FIRST_WAIT / 2)):
            return
        wait *= 2
        status.reconnects += 1


def _say_once(said: set[str], level: int, message: str) -> None:
    if message not in said:
        said.add(message)
        log.log(level, "%s", message)
