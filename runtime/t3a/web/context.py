"""All that the routes work with, for one results folder."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request

from t3a.engine.pipeline import Pipeline
from t3a.outputs.effort import Effort
from t3a.web.folder import Folder
from t3a.web.intake import Intake
from t3a.web.orders import Orders
from t3a.web.pictures import Pictures
from t3a.web.report import warn_if_blind


class Site:
    """With a `pipeline`, which must be this folder's, it takes frames too."""

    def __init__(
        self, path: Path, pipeline: Pipeline | None = None, *, people: bool = True, deployments: Path | None = None
    ) -> None:
        self.deployments = deployments  # in place of those that the folder keeps
        self.orders = Orders()
        self.cameras = pipeline.cameras if pipeline else None
        with ExitStack() as stack:
            self.folder = stack.enter_context(closing(Folder(path, self.cameras, people=people)))
            with self.folder.reading() as results:
                if deployments:
                    Effort(results, deployments)  # so that a fault in the file is named at once
                if not people:
                    warn_if_blind(results)
            self.pictures = stack.enter_context(closing(Pictures(self.folder)))
            self.intake = stack.enter_context(closing(Intake(pipeline, self.folder))) if pipeline else None
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._opened.close()

    def busy(self) -> bool:
        """Whether a frame or a mark has been accepted, and not yet answered."""
        return bool(self.intake and self.intake.waiting) or self.folder.changing.locked()


async def _site_of(request: Request) -> Site:
    return request.app.state.site


Served = Annotated[Site, Depends(_site_of)]
