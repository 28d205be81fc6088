"""The lasting faults of cameras' views, as `/health` and `/metrics` give them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric

from t3a.base.times import seconds_of
from t3a.store.faults import KINDS, Fault

ByCamera = Mapping[str, Sequence[Fault]]


def as_health(faults: ByCamera) -> dict[str, Any]:
    return {"faults": {camera: [one.as_json() for one in found] for camera, found in faults.items() if found}}


def as_metrics(faults: ByCamera) -> Iterator[Metric]:
    labels = ["camera", "kind"]
    flag = GaugeMetricFamily("t3a_camera_fault", "Whether the camera is moved, blocked, fogged or dark.", labels=labels)
    date = GaugeMetricFamily("t3a_camera_fault_since_seconds", "When that began, as a Unix time.", labels=labels)
    for camera, found in faults.items():
        latest = {one.kind: one.since for one in found}
        for kind in KINDS:
            flag.add_metric([camera, kind], kind in latest)
        for kind, since in latest.items():
            date.add_metric([camera, kind], seconds_of(since))
    yield from (flag, date)
