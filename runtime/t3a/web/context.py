"""All that the routes work with, for one results folder."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from t3a.base.errors import StoreError
from t3a.engine.pipeline import Pipeline
from t3a.outputs.effort import Effort
from t3a.store.faults import lasting_faults
from t3a.web import faults
from t3a.web.census import Census, Charts
from t3a.web.folder import Folder
from t3a.web.intake import Intake
from t3a.web.orders import Orders
from t3a.web.pictures import Pictures
from t3a.web.report.privacy import warn_if_blind


class Site:
    """With a `pipeline`, which must be this folder's, it takes frames too."""

    def __init__(
        self, path: Path, pipeline: Pipeline | None = None, *, people: bool = True, deployments: Path | None = None
    ) -> None:
        self.deployments, self.answers = deployments, Counter[int]()  # the latter by status
        self._cameras = pipeline.cameras if pipeline else None
        with ExitStack() as stack:
            self.folder = stack.enter_context(closing(Folder(path, self._cameras, people=people)))
            with self.folder.reading() as results:
                if deployments:
                    Effort(results, deployments)  # so that a fault in the file is named at once
                if not people:
                    warn_if_blind(results)
            self.pictures = stack.enter_context(closing(Pictures(self.folder)))
            self.intake = stack.enter_context(closing(Intake(pipeline, self.folder))) if pipeline else None
            self.census, self.charts = Census(self.folder), Charts(self.folder, deployments)
            self.orders = Orders(self.folder, self.census)
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()

    def busy(self) -> bool:
        """Whether a frame or a mark has been accepted, and not yet answered."""
        return bool(self.intake and self.intake.waiting) or self.folder.changing.locked()

    def health(self) -> dict[str, Any]:
        problems, found = [], {}
        try:
            with self.folder.reading(posted=False) as results:
                results.find_model()
                found = lasting_faults(results)
        except StoreError:
            problems.append("the results folder cannot be read")
        if self._cameras and (self._cameras.fault or self._cameras.failure):
            problems.append("the results folder cannot be written")
        return {"status": "failing" if problems else "ok", "problems": problems} | faults.as_health(found)

    def collect(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("t3a_requests", "HTTP requests answered.", labels=["status"])
        for status, count in self.answers.copy().items():
            requests.add_metric([str(status)], count)
        yield requests
        with suppress(StoreError), self.folder.reading(posted=False) as results:  # which /health tells of
            yield from faults.as_metrics(lasting_faults(results))
        if self.intake:
            frames = CounterMetricFamily("t3a_frames", "Frames classified.", labels=["camera"])
            for camera, count in self.intake.classified.copy().items():
                frames.add_metric([camera], count)
            yield frames
            yield GaugeMetricFamily("t3a_frames_waiting", "Frames accepted and not yet answered.", self.intake.waiting)


async def _site_of(request: Request) -> Site:
    return request.app.state.site


Served = Annotated[Site, Depends(_site_of)]
