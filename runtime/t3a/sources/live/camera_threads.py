"""The cameras of a running watch, each with the thread that follows it. A new config or model changes them in place."""

import threading
from collections.abc import Callable
from functools import partial

from t3a.base.errors import InputError
from t3a.base.names import fold
from t3a.engine.pipeline import Pipeline
from t3a.model import Model
from t3a.sources.live.config import CameraConfig, Config
from t3a.sources.live.feeds.drop_folder import DropFolder
from t3a.sources.live.feeds.source import Shot, Source
from t3a.sources.live.inbox import Inbox
from t3a.sources.live.live_camera import LiveCamera
from t3a.sources.live.reconnect import follow, make_source
from t3a.sources.live.status import CameraStatus

Start = Callable[[str, Callable[[], None]], object]  # runs a job on a thread of this name


class CameraThreads:
    """`live` is replaced and never changed, so any thread may go through it."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        config = _as_named(config, pipeline)
        self.config, self.inbox = config, Inbox[Shot]()
        self.live = {name: LiveCamera(name, config, pipeline) for name in config.cameras}
        self._pipeline, self._workers = pipeline, 0
        self._waiting = self._sources(config, list(config.cameras))  # for their threads
        self._stops: dict[str, threading.Event] = {}
        self.timed: Callable[[str, float, float], None] | None = None  # see `LiveCamera.classify`

    def start(self, start: Start) -> None:
        """Start whatever threads are lacking."""
        while self._workers < min(self._pipeline.observer.workers, len(self.live)):
            start("worker", self._work)
            self._workers += 1
        waiting, self._waiting = self._waiting, {}
        for name, source in waiting.items():
            camera, stop = self.live[name], self._stops.setdefault(name, threading.Event())
            take = partial(self._take, camera.status)
            start("camera", partial(follow, source, camera.config.shown, camera.status, take, stop))

    def stop(self) -> None:
        for stop in list(self._stops.values()):
            stop.set()
        self.inbox.close()

    def change(self, config: Config, model: Model) -> None:
        """Take up both or, by raising, neither. A camera keeps its connection unless that has changed. Then `start`."""
        cameras, config = self._pipeline.cameras, _as_named(config, self._pipeline)
        for name, camera in config.cameras.items():
            config.wanted(name, model)
            if cameras.record(name):
                cameras.open(name, camera.adjuster)
        before = {name: _connection(camera) for name, camera in self.config.cameras.items()}
        anew = [name for name, camera in config.cameras.items() if _connection(camera) != before.get(name)]
        sources = self._sources(config, anew)
        self._pipeline.upgrade(model)
        for name in self.live.keys() - (config.cameras.keys() - anew):
            self._stops.pop(name).set()
            self.live[name].status.state, self.live[name].status.problem = "connecting", None
        cameras.end_visits(self.live.keys() - config.cameras.keys(), for_good=True)
        statuses = {name: camera.status for name, camera in self.live.items()}
        self.live = {name: LiveCamera(name, config, self._pipeline, statuses.get(name)) for name in config.cameras}
        self.config, self._waiting = config, sources

    def _sources(self, config: Config, names: list[str]) -> dict[str, Source]:
        return {
            name: DropFolder(name, camera, self._pipeline)
            if camera.folder
            else make_source(camera, index / len(config.cameras))
            for index, (name, camera) in enumerate(config.cameras.items())
            if name in names
        }

    def _take(self, status: CameraStatus, shot: Shot) -> None:
        status.dropped += shot.overtaken + self.inbox.put(status.name, shot, wait=shot.file is not None)

    def _work(self) -> None:
        while True:
            with self.inbox.turn() as turn:
                if turn is None:
                    return
                if camera := self.live.get(turn[0]):
                    camera.classify(turn[1], self.timed)


def _as_named(config: Config, pipeline: Pipeline) -> Config:
    """Give each camera the name that it has in the results."""
    typed: dict[str, str] = {}
    cameras = {}
    for name, camera in config.cameras.items():
        now = record.name if (record := pipeline.cameras.record(name)) else name
        if typed.setdefault(now if record else fold(now), name) != name:
            raise InputError(
                f"{typed[now if record else fold(now)]!r} and {name!r} are names of one camera; change one"
            )
        cameras[now] = camera
    return config.model_copy(update={"cameras": cameras})


def _connection(camera: CameraConfig) -> dict[str, object]:
    """All that a source depends on."""
    unread = {"adjuster", "min_confidence", "motion", "labels", "ignore", None if camera.folder else "crop"}
    return {key: value for key, value in vars(camera).items() if key not in unread}
