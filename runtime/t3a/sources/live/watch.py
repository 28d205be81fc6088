"""Runs a config: a thread to follow each camera, workers that they share, and threads that publish and tidy up."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from t3a.base.cores import usable_cores
from t3a.base.errors import ModelError, StoreError, T3AError
from t3a.engine.cameras import Live
from t3a.engine.pipeline import Pipeline, model_in_use
from t3a.engine.upgrading.upgrade import look_at_reviews
from t3a.model import Model
from t3a.sources.live.camera_threads import CameraThreads
from t3a.sources.live.config import Config, MetricsConfig
from t3a.sources.live.printer import deliver_lines
from t3a.sources.live.status import CameraStatus
from t3a.store import Results
from t3a.store.outbox import MQTT, STDOUT

if TYPE_CHECKING:
    from t3a.sources.live.publisher import Publisher

log = logging.getLogger(__name__)

Serving = Callable[[MetricsConfig, "Watch", Pipeline], AbstractContextManager[None]]  # opens its port

TICK_SECONDS = 0.1
STUCK_SECONDS = 60.0  # on one frame, after which the health check fails
# Stopping waits this long for each of: the frames in hand, the last messages, and the goodbye to the broker.
GRACE_SECONDS = 1.0
REREAD = ("model", "cameras", "events")  # the keys that can change while it runs


def open_pipeline(config: Config, *, rehearsal: bool = False) -> Pipeline:
    """The first half of a start, which `--check` rehearses."""
    model = model_in_use(config.out, config.model)
    for name in config.cameras:
        config.wanted(name, model)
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
    """`write` takes each message, as one line of JSON. Call `run` once, and then `close`."""

    def __init__(self, config: Config, write: Callable[[str], None], serving: Serving | None = None) -> None:
        self._write, self._named = write, _identify(config.model)
        self._read_config: Callable[[], Config] | None = None
        self._stop, self._stop_publishing = threading.Event(), threading.Event()
        self._workers: list[threading.Thread] = []
        self._failure: BaseException | None = None
        self._publisher: Publisher | None = None
        with ExitStack() as stack:
            pipeline = self._pipeline = stack.enter_context(open_pipeline(config))
            assert pipeline.cameras.outbox
            self._cameras, self.outbox = pipeline.cameras, pipeline.cameras.outbox
            self._retention = self._cameras.committer.retain(config.max_size, config.max_age)
            self._threads = CameraThreads(config, pipeline)
            self._inbox = self._threads.inbox
            if config.mqtt:
                from t3a.sources.live import publisher

                self._publisher = publisher.Publisher(config, self._cameras, self._threads.live)
            if config.metrics and serving:
                stack.enter_context(
                    serving(config.metrics.model_copy(update={"people": config.shows_people}), self, pipeline)
                )
            with suppress(StoreError):  # it is reported, and tried again, in the background
                self._cameras.commit()
            self._opened = stack.pop_all()

    @property
    def cameras(self) -> list[CameraStatus]:
        return [camera.status for camera in self._threads.live.values()]

    @property
    def writable(self) -> bool:
        return self._cameras.committer.write_error is None and self._cameras.committer.failure is None

    @property
    def broker_connected(self) -> bool | None:
        return self._publisher.broker.connected if self._publisher else None

    @property
    def store_bytes(self) -> int:
        return self._retention.on_disk()

    @property
    def events_lost(self) -> int:
        return self.outbox.lost + self._retention.lost_messages

    def report_timings(self, to: Callable[[str, float, float], None]) -> None:
        self._threads.timed = to

    def problems(self) -> tuple[list[str], list[str]]:
        """Return those that keep it from doing its job, and the others."""
        failing = [] if any(camera.state == "live" for camera in self.cameras) else ["no camera is live"]
        if self._inbox.longest_turn() > STUCK_SECONDS:
            failing.append("classifying is stuck")
        others = [f"camera {c.name}: {c.problem or c.state}" for c in self.cameras if c.state in ("connecting", "down")]
        if self._publisher and not self._publisher.broker.connected:
            others.append(f"{self._publisher.broker.shown}: {self._publisher.broker.problem or 'connecting'}")
        return failing, others

    def run(self, stopped: Callable[[], bool]) -> None:
        """Work until `stopped()` is true, or every camera is a file that has been played. Then save and publish."""
        publishers = [self._start("print", partial(deliver_lines, self.outbox, self._write, self._stop_publishing))]
        if self._publisher:
            publishers.append(self._start("mqtt", partial(self._publisher.run, self.outbox, self._stop_publishing)))
        self._threads.start(self._start)
        self._pipeline.on_upgrade = lambda model: self._change(self._threads.config, model)
        self._workers += [self._start("tidy", self._tidy), self._start("change", self._see_to_changes)]
        try:
            while not (stopped() or self._failure or self._played()):
                time.sleep(TICK_SECONDS)
                self._failure = self._failure or self._cameras.committer.failure
        finally:
            self._stop.set()
            self._threads.stop()
            _join(self._workers)
            try:
                self._say_the_rest()
            finally:
                self._stop_publishing.set()
                _join(publishers[1:])
        if self._failure:
            raise self._failure

    def reread(self, read_config: Callable[[], Config]) -> None:
        """Have the config read again, and taken up, in the background. A signal handler may call this."""
        self._read_config = read_config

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
        if name == "worker":
            self._workers.append(thread)
        return thread

    def _see_to_changes(self) -> None:
        while not self._stop.wait(TICK_SECONDS):
            if read_config := self._read_config:
                self._read_config = None
                try:
                    self._take_up(read_config())
                except Exception as error:  # whatever is wrong with that config, this one goes on
                    log.warning("going on as before, since the config cannot be taken up: %s", error)

    def _take_up(self, read: Config) -> None:
        """A config that still names the same model does not undo a `t3a upgrade`."""
        config, named, before = self._threads.config, _identify(read.model), self._pipeline.model
        model = before if named == self._named else Model.open(read.model)
        self._change(config.model_copy(update={key: getattr(read, key) for key in REREAD}), model)
        self._named = named
        if others := [key for key, value in vars(read).items() if key not in REREAD and value != getattr(config, key)]:
            log.warning("only a restart takes up the change to %s", ", ".join(others))
        if model.id != before.id:
            self._relearn(config.out, model)
        log.info("the config has been read again")

    def _relearn(self, folder: Path, model: Model) -> None:
        try:
            with Results.latest(folder) as results:
                if lost := look_at_reviews(results, model, self._pipeline.observer, teach=True).total():
                    log.warning("%d corrections teach nothing, since their originals cannot be reached", lost)
        except T3AError as error:
            log.warning("corrections have not all been relearned, which `t3a upgrade` makes up for: %s", error)

    def _change(self, config: Config, model: Model) -> None:
        with self._cameras.committer.paused():
            self._threads.change(config, model)
            self._threads.start(self._start)
        if self._publisher:
            self._publisher.describe(self._threads.live)

    def _tidy(self) -> None:
        while not self._stop.wait(5 * TICK_SECONDS):
            self._cameras.end_visits(
                [name for name in self._threads.live if not self._inbox.holds(name)], if_quiet=True
            )
            for status in self.cameras:
                status.drift = record.drift if (record := self._cameras.record(status.name)) else 0.0

    def _played(self) -> bool:
        return all(camera.state == "finished" and not self._inbox.holds(camera.name) for camera in self.cameras)

    def _say_the_rest(self) -> None:
        self._cameras.end_visits(self._threads.live if self._failure is None else ())
        with suppress(StoreError):  # `close` tries once more, and raises
            self._cameras.commit()
        self.outbox.wait_until_empty([STDOUT, MQTT] if self.broker_connected else [STDOUT], GRACE_SECONDS)


def _identify(folder: Path) -> tuple[Path, str | None]:
    try:
        return folder, Model.open(folder).id
    except ModelError:
        return folder, None


def _join(threads: list[threading.Thread]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for thread in threads:
        thread.join(max(deadline - time.monotonic(), 0))
