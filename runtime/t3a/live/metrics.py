"""Serves Prometheus metrics at /metrics, and a health check at /health."""

import json
import socket
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from itertools import accumulate
from socketserver import ThreadingTCPServer
from typing import Any, Protocol

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from t3a.errors import InputError
from t3a.live.config import MetricsConfig
from t3a.live.status import BOUNDS, CameraStatus
from t3a.store.outbox import Outbox

TEXT_FORMAT = "text/plain; version=0.0.4; charset=utf-8"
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
    cameras: list[CameraStatus]
    outbox: Outbox

    @property
    def events_lost(self) -> int: ...
    @property
    def store_bytes(self) -> int: ...
    @property
    def writable(self) -> bool: ...
    @property
    def broker_connected(self) -> bool | None: ...
    def health(self) -> dict[str, Any]: ...


class _Collector:
    def __init__(self, watch: Watched) -> None:
        self._watch = watch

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


class MetricsServer(ThreadingTCPServer):
    # On POSIX this lets a restart have its port at once. Windows does so anyway, and would let two servers share it.
    allow_reuse_address = sys.platform != "win32"
    daemon_threads = True

    def __init__(self, config: MetricsConfig) -> None:
        self.address_family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
        try:
            super().__init__((config.host, config.port), _Handler)
        except OSError as error:
            raise InputError(
                f"cannot serve metrics on {config.host}:{config.port}: {error.strerror}. "
                "Choose another host or port in [metrics]."
            ) from None

    def serve(self, watch: Watched) -> None:
        """Answer requests until `shutdown`."""
        self.watch = watch
        self.registry = CollectorRegistry()
        self.registry.register(_Collector(watch))
        ProcessCollector(registry=self.registry)
        threading.Thread(target=self.serve_forever, args=(0.1,), name="t3a-metrics", daemon=True).start()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A scraper that hangs up is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0].rstrip("/")
        if path == "/metrics":
            self._reply(200, TEXT_FORMAT, generate_latest(self.server.registry))
        elif path == "/health":
            health = self.server.watch.health()
            self._reply(503 if health["status"] == "failing" else 200, "application/json", json.dumps(health).encode())
        else:
            self._reply(404, "text/plain", b"Expected /metrics or /health.\n")

    def _reply(self, status: int, content_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        """A line for every scrape would drown the log."""
