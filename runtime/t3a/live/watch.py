"""Runs a config: a thread to follow each camera, workers that they share, and threads that publish and tidy up."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from t3a.cores import usable_cores
from t3a.errors import InputError, StoreError, StoreFullError
from t3a.live.config import DEFAULT_MAX_SIZE, Config
from t3a.live.follower import follow, make_source
from t3a.live.inbox import Inbox
from t3a.live.lane import Lane
from t3a.live.printer import deliver_lines
from t3a.live.sources.source import Shot
from t3a.runtime import Runtime
from t3a.store.outbox import MQTT, STDOUT, Outbox
from t3a.store.retention import Retention

if TYPE_CHECKING:
    from t3a.live.mqtt import Publisher

log = logging.getLogger(__name__)

TICK_SECONDS = 0.1
STUCK_SECONDS = 60.0  # on one frame, after which the health check fails
# Stopping waits this long for each of: the frames in hand, the last messages, and the goodbye to the broker.
GRACE_SECONDS = 1.0


class Watch:
    """`write` takes each event message, as one line of JSON. Call `run` once, and then `close`."""

    def __init__(self, config: Config, write: Callable[[str], None]) -> None:
        self._config, self._write = config, write
        self._stop, self._stop_publishing = threading.Event(), threading.Event()
        self._inbox: Inbox[Shot] = Inbox()
        self._failure: BaseException | None = None
        self._publisher: Publisher | None = None
        with ExitStack() as stack:
            threads = max(1, usable_cores() // len(config.cameras))
            self._runtime = runtime = stack.enter_context(
                Runtime(
                    config.model, device=config.device, precision=config.precision, state=config.out, threads=threads
                )
            )
            self._owner = owner = runtime._owner
            assert owner.writer
            self._results = owner.writer.results
            with owner.lock:
                self._retention = Retention(owner.writer, config.max_size or DEFAULT_MAX_SIZE)
                self._check_size()
                self.outbox = Outbox(self._results, owner.lock, [STDOUT, MQTT] if config.mqtt else [STDOUT])
                owner.outbox, owner.outlast_faults = self.outbox, True
                runtime._housekeeper.commit_seconds = config.commit_seconds
                self._lanes = {name: Lane(name, config, runtime, self.outbox) for name in config.cameras}
            stack.callback(self.outbox.close)
            self._sources = {
                name: make_source(lane.camera, lane.stored, index / len(self._lanes))
                for index, (name, lane) in enumerate(self._lanes.items())
            }
            self.cameras = [lane.status for lane in self._lanes.values()]
            if config.mqtt:
                from t3a.live import mqtt

                empty = [name for name, role in owner.model.roles.items() if role == "empty"]
                self._publisher = mqtt.Publisher(config.mqtt, self.cameras, empty)
            if config.metrics:
                from t3a.live.metrics import MetricsServer

                stack.callback(MetricsServer(config.metrics, self).close)
                log.info("serving /metrics and /health on %s:%d", config.metrics.host, config.metrics.port)
            with suppress(StoreError):  # the housekeeper says so, and tries again
                owner.commit()
            self._opened = stack.pop_all()

    @property
    def writable(self) -> bool:
        return self._owner.fault is None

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
        count = min(self._runtime._featurizer.workers, len(self._lanes))
        workers = [*(self._start("worker", self._work) for _ in range(count)), self._start("tidy", self._tidy)]
        for name, lane in self._lanes.items():
            take = partial(self._take, lane)
            self._start(
                "camera", partial(follow, self._sources[name], lane.camera.shown, lane.status, take, self._stop)
            )
        try:
            while not (stopped() or self._failure or self._played()):
                time.sleep(TICK_SECONDS)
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

    def _check_size(self) -> None:
        if self._config.max_size is None and self._retention.used() > DEFAULT_MAX_SIZE:
            raise InputError(
                f"{self._config.out} already holds {self._retention.used() / 1e9:.1f} GB, and watching would delete "
                f"old frames to keep it under {DEFAULT_MAX_SIZE / 1e9:g} GB. Set max_size to say what it may keep."
            )

    def _start(self, name: str, job: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except BaseException as error:  # ends the run, so that whatever supervises it can start it afresh
                self._failure = self._failure or error

        thread = threading.Thread(target=guarded, name=f"t3a-{name}", daemon=True)
        thread.start()
        return thread

    def _take(self, lane: Lane, shot: Shot) -> None:
        lane.status.dropped += shot.overtaken + self._inbox.put(lane.name, shot, wait=shot.file is not None)

    def _work(self) -> None:
        while True:
            with self._inbox.turn() as turn:
                if turn is None:
                    return
                self._lanes[turn[0]].classify(turn[1])

    def _tidy(self) -> None:
        """Retention goes in short steps, with time between them for frames."""
        trimming = False
        while not self._stop.wait(TICK_SECONDS / 2 if trimming else 5 * TICK_SECONDS):
            with self._owner.lock:
                drifts = dict(self._results.rows("SELECT name, drift FROM cameras"))
                for name, lane in self._lanes.items():
                    lane.status.drift = drifts.get(name, 0.0)
                    if not self._inbox.holds(name):
                        lane.announcer.end_if_quiet()
                trimming = False
                with suppress(StoreFullError):  # which the housekeeper reports
                    trimming = self.writable and self._retention.step()

    def _played(self) -> bool:
        return all(camera.state == "finished" and not self._inbox.holds(camera.name) for camera in self.cameras)

    def _say_the_rest(self) -> None:
        with self._owner.lock, suppress(StoreError):  # `close` tries once more, and raises
            for lane in self._lanes.values() if self._failure is None else ():
                lane.announcer.end()
            self._owner.commit()
        self.outbox.wait_until_empty([STDOUT, MQTT] if self.broker_connected else [STDOUT], GRACE_SECONDS)


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
