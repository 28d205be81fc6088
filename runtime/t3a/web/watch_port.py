"""A watch on its port: its metrics and health, and where it is safe, the review page and the API."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import accumulate
from typing import Any, Protocol

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from t3a.base.errors import StoreError
from t3a.engine.pipeline import Pipeline
from t3a.sources.live.config import MetricsConfig
from t3a.sources.live.status import BOUNDS, CameraStatus
from t3a.store.outbox import Outbox
from t3a.web import faults
from t3a.web.access import Access, token_from_environment
from t3a.web.app import make_app
from t3a.web.context import Site
from t3a.web.server import Server

log = logging.getLogger(__name__)

FINISH_SECONDS = 1.0  # for the requests in hand, of the few that a watch has to stop
COUNTERS = {
    "classified": ("t3a_frames", "Frames classified."),
    "dropped": ("t3a_frames_dropped", "Frames that were due, and were overtaken by a newer one."),
    "still": ("t3a_frames_still", "Frames skipped by the motion gate."),
    "failed": ("t3a_frames_failed", "Frames and files that could not be used."),
    "reconnects": ("t3a_reconnects", "Attempts to connect, after the first."),
}
HISTOGRAMS = {
    "lag": ("t3a_lag_seconds", "From a frame being decoded to its label."),
    "inference": ("t3a_inference_seconds", "A frame's time in the featurizer."),
}


class Watched(Protocol):
    outbox: Outbox

    @property
    def cameras(self) -> list[CameraStatus]: ...
    @property
    def events_lost(self) -> int: ...
    @property
    def store_bytes(self) -> int: ...
    @property
    def writable(self) -> bool: ...
    @property
    def broker_connected(self) -> bool | None: ...
    def health(self) -> dict[str, Any]: ...


class _Vitals:
    def __init__(self, watch: Watched, pipeline: Pipeline) -> None:
        self._watch, self._pipeline = watch, pipeline

    def health(self) -> dict[str, Any]:
        return self._watch.health() | faults.as_health(self._faults())

    def _faults(self) -> faults.ByCamera:
        try:
            return self._pipeline.cameras.faults()
        except StoreError:  # the rest is needed most now
            return {}

    def collect(self) -> Iterator[Metric]:
        watch = self._watch
        for field, (name, about) in COUNTERS.items():
            counter = CounterMetricFamily(name, about, labels=["camera"])
            for camera in watch.cameras:
                counter.add_metric([camera.name], getattr(camera, field))
            yield counter
        for field, (name, about) in HISTOGRAMS.items():
            histogram = HistogramMetricFamily(name, about, labels=["camera"])
            for camera in watch.cameras:
                timings = getattr(camera, field)
                buckets = zip((*map(str, BOUNDS), "+Inf"), accumulate(timings.counts), strict=True)
                histogram.add_metric([camera.name], list(buckets), timings.total)
            yield histogram
        up = {camera.name: camera.state == "live" for camera in watch.cameras}
        yield _gauge("t3a_camera_up", "Whether the camera is live.", "camera", up)
        drift = {camera.name: camera.drift for camera in watch.cameras}
        yield _gauge("t3a_drift", "How far the camera's frames lie from the training data.", "camera", drift)
        yield from faults.as_metrics(self._faults())
        yield _gauge("t3a_events_waiting", "Event messages not yet delivered.", "sink", watch.outbox.waiting())
        yield CounterMetricFamily("t3a_events_lost", "Event messages dropped for lack of room.", watch.events_lost)
        yield GaugeMetricFamily("t3a_store_bytes", "The size of the results folder's database.", watch.store_bytes)
        yield GaugeMetricFamily("t3a_store_writable", "Whether the last commit worked.", watch.writable)
        if watch.broker_connected is not None:
            yield GaugeMetricFamily("t3a_mqtt_connected", "Whether the broker is connected.", watch.broker_connected)


def _gauge(name: str, about: str, label: str, values: dict[str, Any]) -> Metric:
    gauge = GaugeMetricFamily(name, about, labels=[label])
    for key, value in values.items():
        gauge.add_metric([key], value)
    return gauge


def take_port(config: MetricsConfig) -> tuple[Server, Access]:
    """The part of `serving` that can fail."""
    token = token_from_environment() if config.review else None
    server = Server(config.host, config.port, fix="Choose another host or port in [metrics].")
    return server, Access(token, local=server.local and config.review, public=("/health", "/metrics"))


@contextmanager
def serving(config: MetricsConfig, watch: Watched, pipeline: Pipeline) -> Iterator[None]:
    assert pipeline.folder
    with ExitStack() as stack:
        (server, access), site = take_port(config), None
        stack.callback(server.close)
        if not access.closed:
            site = stack.enter_context(closing(Site(pipeline.folder, pipeline, people=config.people)))
        server.start(make_app(access, _Vitals(watch, pipeline), site))
        stack.callback(server.close, FINISH_SECONDS)  # before the site
        log.info("serving /metrics and /health on %s:%d", config.host, config.port)
        if config.review:
            log.info("the review page and the API %s", f"are at {server.url}" if site else "need T3A_TOKEN there")
        yield
