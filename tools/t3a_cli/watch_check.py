"""Rehearses the start of `t3a watch` through the same code, and takes a frame from each camera. It writes nothing."""

import errno
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from t3a.base.errors import FrameError, InputError, StoreBusyError, StoreError, T3AError
from t3a.engine.pipeline import Pipeline
from t3a.media import Crop, Frame, prepare
from t3a.media.walk import is_video, media_files
from t3a.sources.live.config import CameraConfig, Config, MetricsConfig, MqttConfig
from t3a.sources.live.live_camera import LiveCamera
from t3a.sources.live.reconnect import as_dropout, make_source
from t3a.sources.live.watch import open_pipeline
from t3a.store.retention import DEFAULT_MAX_SIZE, MIN_MAX_SIZE, capacity
from t3a.store.writer import check_writable

BROKER_SECONDS = 10.0
IN_USE = "in use by a t3a that is running, which must be stopped before this one starts"
STILLS = 5  # of a drop folder, among which one is sought that decodes


@dataclass(frozen=True)
class Finding:
    subject: str
    ok: bool
    detail: str


def check(config: Config) -> Iterator[Finding]:
    """Cameras are tried side by side, so the slowest one sets the time."""
    model, results = f"model {config.model}", f"results folder {config.out}"
    with ExitStack() as stack:
        pipeline, folder = None, _finding(results, partial(_results, config))
        try:
            pipeline = stack.enter_context(open_pipeline(config, rehearsal=True))
            yield Finding(model, True, f"{len(pipeline.model.classes)} classes, {pipeline.featurizer.description}")
        except (StoreError, OSError) as error:
            folder = Finding(results, False, str(error)) if folder.ok else folder
        except T3AError as error:
            yield Finding(model, False, str(error))
        yield folder
        tries: dict[str, Callable[[], str]] = {
            f"camera {name} ({camera.shown})": partial(_camera, name, config, pipeline)
            for name, camera in config.cameras.items()
        }
        if config.mqtt:
            tries["MQTT broker {}:{}".format(*config.mqtt.address)] = partial(_broker, config.mqtt)
        if config.metrics:
            tries[f"metrics {config.metrics.host}:{config.metrics.port}"] = partial(
                _metrics, config.metrics, beside=folder.detail == IN_USE
            )
        yield from stack.enter_context(ThreadPoolExecutor(len(tries))).map(_finding, tries, tries.values())


def _finding(subject: str, attempt: Callable[[], str]) -> Finding:
    try:
        return Finding(subject, True, attempt())
    except T3AError as error:
        return Finding(subject, False, str(error))


def _results(config: Config) -> str:
    try:
        check_writable(config.out)
    except StoreBusyError:  # an edited config is checked beside the watch that it is to replace
        return IN_USE
    found, room = "it can be written" if config.out.exists() else "it can be made", capacity(config.out)
    if room < MIN_MAX_SIZE:
        raise T3AError(f"its disk has room for only {room / 1e6:.1f} MB. Free some space, or choose another.")
    if room < (config.max_size or DEFAULT_MAX_SIZE):
        return f"{found}, but its disk has room for only {room / 1e6:,.0f} MB, so old frames will go before max_size"
    return found


def _camera(name: str, config: Config, pipeline: Pipeline | None) -> str:
    camera = config.cameras[name]
    if pipeline:
        LiveCamera(name, config, pipeline)
    if (frame := _still(camera.folder) if camera.folder else _first_frame(camera)) is None:
        return "it can be listed"
    picture = prepare(frame, pipeline.model.fit if pipeline else (8, 8), crop=Crop.parse(camera.crop))
    if pipeline:
        pipeline.observer.observe(picture)
    size = f"a frame of {picture.width} x {picture.height}" + (" after the crop" if camera.crop else "")
    return f"it can be listed, and has {size}" if camera.folder else size


def _still(folder: Path) -> Path | None:
    try:
        names = list(islice((name for name in media_files(folder) if not is_video(name)), STILLS))
    except OSError as error:
        raise T3AError(f"it cannot be listed: {error.strerror}") from None
    for name in names:
        try:
            prepare(folder / name, (8, 8))
        except (FrameError, OSError):  # a bad upload stops no watch
            continue
        return folder / name
    return None


def _first_frame(camera: CameraConfig) -> Frame:
    source = make_source(camera)
    try:
        with closing(source.shots(threading.Event())) as shots:
            return next(filter(None, shots)).frame()
    except StopIteration:
        raise T3AError("it gave no frame") from None
    except Exception as error:
        raise T3AError(str(as_dropout(error))) from None


def _metrics(config: MetricsConfig, *, beside: bool) -> str:
    from t3a.web.watch_port import take_port  # it needs an extra

    try:
        take_port(config)[0].close()
        return "the port is free"
    except InputError as error:
        if beside and os.strerror(errno.EADDRINUSE) in str(error):
            return "the port is in use, as it would be by the watch that is running"
        raise


def _broker(config: MqttConfig) -> str:
    from t3a.sources.live.mqtt import Broker

    broker = Broker(config, f"{config.client_id or 't3a'}check{os.getpid()}")  # the same id would evict a running watch
    broker.start()
    with broker.changed:
        broker.changed.wait_for(lambda: broker.connected or broker.problem, BROKER_SECONDS)
        connected, problem = broker.connected, broker.problem
    broker.close()
    if not connected:
        raise T3AError(problem or "it does not answer")
    return "connected"
