"""`/health` and `/metrics`, of `t3a serve` and of `t3a watch`."""

from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import generate_latest

from t3a.base.errors import StoreError
from t3a.base.times import seconds_of
from t3a.engine.cameras import Cameras
from t3a.sources.live.watch import Watch
from t3a.store.faults import KINDS, Fault, lasting_faults
from t3a.web.context import Site

BUCKETS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.5, 1.0, 2.5, 10.0)  # seconds
COUNTS = {  # by the field of a camera's status
    "dropped": ("t3a_frames_dropped_total", "Frames that were due, and were overtaken by a newer one."),
    "still": ("t3a_frames_still_total", "Frames skipped by the motion gate."),
    "failed": ("t3a_frames_failed_total", "Frames and files that could not be used."),
    "reconnects": ("t3a_reconnects_total", "Attempts to connect, after the first."),
    "drift": ("t3a_drift", "How far the camera's frames lie from the training data."),
}


class Monitor:
    """Of a site, a watch or both. `cameras` are those of the process, if it classifies."""

    def __init__(self, site: Site | None, cameras: Cameras | None, watch: Watch | None = None) -> None:
        self._site, self._cameras, self._watch = site, cameras, watch
        disable_created_metrics()
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(self)
        self.requests = Counter("t3a_requests", "HTTP requests answered.", ["status"], registry=registry)
        self._lag, self._inference = (
            Histogram(name, about, ["camera"], registry=registry if watch else None, buckets=BUCKETS)
            for name, about in (
                ("t3a_lag_seconds", "From a frame being decoded to its label."),
                ("t3a_inference_seconds", "A frame's time in the featurizer."),
            )
        )
        if watch:
            watch.report_timings(self._timed)

    def _timed(self, camera: str, lag: float, inference: float) -> None:
        self._lag.labels(camera).observe(lag)
        self._inference.labels(camera).observe(inference)

    @property
    def _writable(self) -> bool:
        return not (self._cameras and (self._cameras.committer.write_error or self._cameras.committer.failure))

    def _view_faults(self) -> dict[str, list[Fault]] | None:
        """None if the results folder cannot be read."""
        try:
            if not self._site:
                return self._cameras.faults() if self._cameras else {}
            with self._site.folder.reading(posted=False) as results:
                results.find_model()
                return lasting_faults(results)
        except StoreError:
            return None

    def health(self) -> dict[str, Any]:
        """It is "failing" when it cannot do its job, and "degraded" when a camera or the broker is away."""
        failing, degraded = self._watch.problems() if self._watch else ([], [])
        if (faults := self._view_faults()) is None:
            failing.append("the results folder cannot be read")
        if not self._writable:
            failing.append("the results folder cannot be written")
        return {
            "status": "failing" if failing else "degraded" if degraded else "ok",
            "problems": failing + degraded,
            **({"cameras": {one.name: one.state for one in self._watch.cameras}} if self._watch else {}),
            "faults": {camera: [one.as_json() for one in found] for camera, found in (faults or {}).items() if found},
        }

    def metrics(self, named: bool) -> bytes:
        """Unless cameras may be `named`, only those of the whole process."""
        metrics = self.registry.collect()
        shown = [one for one in metrics if named or not any("camera" in sample.labels for sample in one.samples)]
        return generate_latest(SimpleNamespace(collect=lambda: shown))

    def collect(self) -> Iterator[Metric]:
        """What is counted elsewhere, and only read here."""
        faults = self._view_faults() or {}
        since = {(camera, one.kind): seconds_of(one.since) for camera, found in faults.items() for one in found}
        flags = {(camera, kind): (camera, kind) in since for camera in faults for kind in KINDS}
        yield _metric("t3a_camera_fault", "Whether it is moved, blocked, fogged or dark.", flags, "camera", "kind")
        yield _metric("t3a_camera_fault_since_seconds", "When that began, as a Unix time.", since, "camera", "kind")
        intake, watch = self._site and self._site.intake, self._watch
        frames = dict(intake.classified) if intake else {}
        frames |= {one.name: one.classified + frames.get(one.name, 0) for one in (watch.cameras if watch else ())}
        if intake or watch:
            yield _metric("t3a_frames_total", "Frames classified.", frames, "camera")
        if intake:
            yield GaugeMetricFamily("t3a_frames_waiting", "Frames accepted and not yet answered.", intake.waiting)
        if watch:
            yield from self._of_watch(watch)

    def _of_watch(self, watch: Watch) -> Iterator[Metric]:
        for field, (name, about) in COUNTS.items():
            yield _metric(name, about, {one.name: getattr(one, field) for one in watch.cameras}, "camera")
        up = {one.name: one.state == "live" for one in watch.cameras}
        yield _metric("t3a_camera_up", "Whether the camera is live.", up, "camera")
        yield _metric("t3a_events_waiting", "Event messages not yet delivered.", watch.outbox.waiting(), "sink")
        yield CounterMetricFamily("t3a_events_lost", "Event messages dropped for lack of room.", watch.events_lost)
        yield GaugeMetricFamily("t3a_store_bytes", "The size of the results folder's database.", watch.store_bytes)
        yield GaugeMetricFamily("t3a_store_writable", "Whether the last commit worked.", self._writable)
        if watch.broker_connected is not None:
            yield GaugeMetricFamily("t3a_mqtt_connected", "Whether the broker is connected.", watch.broker_connected)


def _metric(name: str, about: str, values: Mapping[Any, float], *labels: str) -> Metric:
    metric = (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(name, about, labels=labels)
    for key, value in values.items():
        metric.add_metric(key if isinstance(key, tuple) else [key], value)
    return metric
