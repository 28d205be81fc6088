"""Runs a config: a thread to follow each camera, workers that they share, and threads that publish and tidy up."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from t3a.cameras import Live
from t3a.cores import usable_cores
from t3a.errors import StoreError, StoreFullError
from t3a.live.config import DEFAULT_MAX_SIZE, Config
from t3a.live.follower import follow, make_source
from t3a.live.inbox import Inbox
from t3a.live.live_camera import LiveCamera
from t3a.live.printer import deliver_lines
from t3a.live.sources.drop_folder import DropFolder
from t3a.live.sources.source import Shot
from t3a.model import Model
from t3a.pipeline import Pipeline
from t3a.store import Results, database
from t3a.store.outbox import MQTT, STDOUT
from t3a.store.retention import Retention, used_bytes

if TYPE_CHECKING:
    from t3a.live.mqtt import Publisher

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
STUCK_SECONDS = 60.0  # on one frame, after which the health check fails
# Stopping waits this long for each of: the frames in hand, the last messages, and the goodbye to the broker.
GRACE_SECONDS = 1.0


def open_pipeline(config: Config, *, rehearsal: bool = False) -> Pipeline:
    """The first half of a start, which `--check` rehearses."""
    model = Model.open(config.model)
    config.events.wanted(model.classes)
    if config.max_size is None and database.exists(config.out):
        with Results.open(config.out) as results:
            if (used := used_bytes(results)) > DEFAULT_MAX_SIZE:
                raise StoreError(
                    f"{config.out} already holds {used / 1e9:.1f} GB, and watching would delete old frames to keep it "
                    f"under {DEFAULT_MAX_SIZE / 1e9:g} GB. Set max_size to say what it may keep."
                )
    return Pipeline(
        model,
        config.out,
        device=config.device,
        precision=config.precision,
        threads=max(1, usable_cores() // len(config.cameras)),
        live=Live([STDOUT, MQTT] if config.mqtt else [STDOUT], config.commit_seconds),
        rehearsal=rehearsal,
    )


class Watch:
    """`write` takes each event message, as one line of JSON. Call `run` once, and then `close`."""

    def __init__(self, config: Config, write: Callable[[str], None]) -> None:
        self._config, self._write = config, write
        self._stop, self._stop_publishing = threading.Event(), threading.Event()
        self._inbox: Inbox[Shot] = Inbox()
        self._failure: BaseException | None = None
        self._publisher: Publisher | None = None
        with ExitStack() as stack:
            pipeline = stack.enter_context(open_pipeline(config))
            assert pipeline.cameras.outbox
            self._cameras, self._workers, self.outbox = (
                pipeline.cameras,
                pipeline.observer.workers,
                pipeline.cameras.outbox,
            )
            with self._cameras.writing(commit=False) as writer:
                self._retention = Retention(writer, config.max_size or DEFAULT_MAX_SIZE)
            self._live = {name: LiveCamera(name, config, pipeline) for name in config.cameras}
            self._sources = {
                name: DropFolder(name, camera.config, pipeline)
                if camera.config.folder
                else make_source(camera.config, index / len(self._live))
                for index, (name, camera) in enumerate(self._live.items())
            }
            self.cameras = [camera.status for camera in self._live.values()]
            if config.mqtt:
                from t3a.live import mqtt

                empty = [name for name, role in pipeline.model.roles.items() if role == "empty"]
                self._publisher = mqtt.Publisher(config.mqtt, self.cameras, empty)
            if config.metrics:
                from t3a.live.metrics import serving

                stack.enter_context(serving(config.metrics, self, pipeline))
            with suppress(StoreError):  # it is reported, and tried again, in the background
                self._cameras.commit()
            self._opened = stack.pop_all()

    @property
    def writable(self) -> bool:
        return self._cameras.fault is None and self._cameras.failure is None

    @property
    def broker_connected(self) -> bool | None:
        return self._publisher.broker.connected if self._publisher else None

    @property
    def store_bytes(self) -> int:
        return self._retention.on_disk()

    @property
    def events_lost(self) -> int:
        return self.outbox.lost + self._retention.lost_messages

    def health(self) -> dict[str, Any]:
        """It is "failing" when it cannot do its job, and "degraded" when a camera or the broker is away."""
        states = [camera.state for camera in self.cameras]
        faults = {
            "no camera is live": "live" not in states,
            "the results folder cannot be written": not self.writable,
            "classifying is stuck": self._inbox.longest_turn() > STUCK_SECONDS,
        }
        problems = [fault for fault, found in faults.items() if found]
        failing = bool(problems)
        problems += [
            f"camera {c.name}: {c.problem or c.state}" for c in self.cameras if c.state in ("connecting", "down")
        ]
        if self._publisher and not self._publisher.broker.connected:
            problems.append(f"{self._publisher.broker.shown}: {self._publisher.broker.problem or 'connecting'}")
        return {
            "status": "failing" if failing else "degraded" if problems else "ok",
            "problems": problems,
            "cameras": {camera.name: camera.state for camera in self.cameras},
        }

    def run(self, stopped: Callable[[], bool]) -> None:
        """Work until `stopped()` is true, or every camera is a file that has been played. Then save and publish."""
        publishers = [self._start("print", partial(deliver_lines, self.outbox, self._write, self._stop_publishing))]
        if self._publisher:
            publishers.append(self._start("mqtt", partial(self._publisher.run, self.outbox, self._stop_publishing)))
        count = min(self._workers, len(self._live))
        workers = [*(self._start("worker", self._work) for _ in range(count)), self._start("tidy", self._tidy)]
        for name, camera in self._live.items():
            take = partial(self._take, camera)
            self._start(
                "camera", partial(follow, self._sources[name], camera.config.shown, camera.status, take, self._stop)
            )
        try:
            while not (stopped() or self._failure or self._played()):
                time.sleep(TICK_SECONDS)
                self._failure = self._failure or self._cameras.failure
        finally:
            self._stop.set()
            self._inbox.close()
            _join(workers)
            try:
                self._say_the_rest()
            finally:
                self._stop_publishing.set()
                _join(publishers[1:])
        if self._failure:
            raise self._failure

    def close(self) -> None:
        """Cameras' threads are not waited for: one may hang, and none holds anything that needs saving."""
        self._opened.close()

    def _start(self, name: str, job: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except BaseException as error:  # ends the run, so that whatever supervises it can start it afresh
                self._failure = self._failure or error

        thread = threading.Thread(target=guarded, name=f"t3a-{name}", daemon=True)
        thread.start()
        return thread

    def _take(self, camera: LiveCamera, shot: Shot) -> None:
        camera.status.dropped += shot.overtaken + self._inbox.put(camera.name, shot, wait=shot.file is not None)

    def _work(self) -> None:
        while True:
            with self._inbox.turn() as turn:
                if turn is None:
                    return
                self._live[turn[0]].classify(turn[1])

    def _tidy(self) -> None:
        """Retention goes in short steps, with time between them for frames."""
        trimming = False
        while not self._stop.wait(TICK_SECONDS / 2 if trimming else 5 * TICK_SECONDS):
            self._cameras.end_events([name for name in self._live if not self._inbox.holds(name)], if_quiet=True)
            faults = self._cameras.faults()
            for status in self.cameras:
                status.faults = faults.get(status.name, [])
                status.drift = record.drift if (record := self._cameras.record(status.name)) else 0.0
            trimming = False
            with suppress(StoreFullError), self._cameras.writing(commit=False):  # which the next commit reports
                trimming = self.writable and self._retention.step()

    def _played(self) -> bool:
        return all(camera.state == "finished" and not self._inbox.holds(camera.name) for camera in self.cameras)

    def _say_the_rest(self) -> None:
        self._cameras.end_events(self._live if self._failure is None else ())
        with suppress(StoreError):  # `close` tries once more, and raises
            self._cameras.commit()
        self.outbox.wait_until_empty([STDOUT, MQTT] if self.broker_connected else [STDOUT], GRACE_SECONDS)


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
