"""Tries the model, every camera and the broker once. It writes nothing, so it may run beside `t3a watch`."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from t3a.errors import T3AError
from t3a.live.config import CameraConfig, Config, MqttConfig
from t3a.live.follower import as_dropout, make_source
from t3a.media import Crop, prepare
from t3a.media.walk import walk
from t3a.model import Model
from t3a.pipeline import Pipeline

BROKER_SECONDS = 10.0


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


def check(config: Config) -> Iterator[Finding]:
    """Cameras are tried side by side, so the slowest one sets the time."""
    tries: dict[str, Callable[[], str]] = {f"model {config.model}": partial(_model, config)}
    for name, camera in config.cameras.items():
        tries[f"camera {name} ({camera.shown})"] = partial(_camera, camera)
    if config.mqtt:
        tries["MQTT broker {}:{}".format(*config.mqtt.address)] = partial(_broker, config.mqtt)
    if config.metrics:
        import t3a.live.metrics  # noqa: F401  (so that a missing package is found now)
    with ThreadPoolExecutor(len(tries)) as pool:
        yield from pool.map(_finding, tries, tries.values())


def _finding(subject: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, attempt())
    except T3AError as error:
        return Finding(subject, False, str(error))


def _model(config: Config) -> str:
    with Pipeline(Model.open(config.model), device=config.device, precision=config.precision) as pipeline:
        config.events.wanted(pipeline.model.classes)
        return f"{len(pipeline.model.classes)} classes, {pipeline.featurizer.description}"


def _camera(camera: CameraConfig) -> str:
    if camera.folder:
        try:
            next(walk(camera.folder), None)
        except OSError as error:
            raise T3AError(f"it cannot be listed: {error.strerror}") from None
        return "it can be listed"
    source = make_source(camera)
    try:
        with closing(source.shots(threading.Event())) as shots:
            frame = next(filter(None, shots)).frame()
    except StopIteration:
        raise T3AError("it gave no frame") from None
    except Exception as error:
        raise T3AError(str(as_dropout(error))) from None
    picture = prepare(frame, (8, 8), crop=Crop.parse(camera.crop))
    return f"a frame of {picture.width} x {picture.height}" + (" after the crop" if camera.crop else "")


def _broker(config: MqttConfig) -> str:
    from t3a.live.mqtt import Broker

    broker = Broker(config, f"{config.client_id or 't3a'}check{os.getpid()}")  # the same id would evict a running watch
    broker.start()
    with broker.changed:
        broker.changed.wait_for(lambda: broker.connected or broker.problem, BROKER_SECONDS)
        connected, problem = broker.connected, broker.problem
    broker.close()
    if not connected:
        raise T3AError(problem or "it does not answer")
    return "connected"
