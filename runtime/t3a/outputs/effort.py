"""When each camera ran, and which of its visits therefore count."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import listing
from t3a.base.times import seconds_from
from t3a.domain.tally import Visit
from t3a.domain.visits import VisitRules
from t3a.outputs.deployments import SECOND, Deployment, read_deployments
from t3a.store import Results, visits
from t3a.store.visits import CameraVisits

logger = logging.getLogger(__name__)

DAY = 86400
Span = tuple[datetime, datetime]  # as the camera's clock read: the first second, and the one after the last

LEFT_OUT = {
    "undated": "Left out %s visits whose files hold no capture time, at %s",
    "outside": "Left out %s visits outside the deployments or in their outages, at %s. Check the dates and clocks.",
}


class Effort:
    """The deployments of some cameras. Where the user gave no dates, the first and last frames stand in."""

    def __init__(self, results: Results, path: Path | None, cameras: Sequence[str] = ()) -> None:
        self._results = results
        self._stored = list(cameras) or [camera.name for camera in results.cameras()]
        spans = {name: visits.span(results, name) for name in self._stored}
        given = {name: [Deployment(name, name)] for name in self._stored}
        if path:
            missing: list[str] = []
            given = read_deployments(path, dict.fromkeys(spans, False), missing, others=not cameras, placed=False)
            if missing:
                raise InputError(f"please give {missing[0]}")
        self.guessed = [name for name, places in given.items() if not all(one.start and one.end for one in places)]
        self.deployments: Mapping[str, list[Deployment]] = {
            name: [filled for one in reversed(places) if (filled := _filled(one, spans.get(name)))]
            for name, places in given.items()
        }

    def stations(self) -> dict[str, dict[str, list[Deployment]]]:
        """Return each station's deployments by camera, the earliest first."""
        stations: dict[str, dict[str, list[Deployment]]] = {}
        for camera, deployments in self.deployments.items():
            for one in deployments:
                stations.setdefault(one.station, {}).setdefault(camera, []).append(one)
        return dict(sorted(stations.items()))

    def days(self, camera: str) -> float:
        return sum((end - start).total_seconds() for start, end in running(self.deployments[camera])) / DAY

    def deployment_of(self, visit: Visit) -> Deployment | None:
        """The latest, where one ends in the second in which the next starts."""
        places = reversed(self.deployments[visit.camera]) if visit.dated else ()
        return next((one for one in places if one.covers(visit.start)), None)

    def visits(self, gap: float | None = None, *, at_most: bool = False) -> Iterator[tuple[Deployment, Visit]]:
        """Yield the visits with something in them that fall within a deployment, and then warn of the others.

        With `at_most`, `gap` applies only to the cameras whose own is longer.
        """
        results = self._results
        left_out: dict[str, Counter[str]] = {reason: Counter() for reason in LEFT_OUT}
        for camera in self._stored:
            own = VisitRules.of(results.camera(camera)).gap
            for visit in CameraVisits(results, camera, min(own, gap) if at_most and gap is not None else gap):
                if results.model.role_of(visit.label) == "empty":
                    continue
                if deployment := self.deployment_of(visit):
                    yield deployment, visit
                else:
                    left_out["outside" if visit.dated else "undated"][camera] += 1
        for reason, counts in left_out.items():
            if counts:
                logger.warning(LEFT_OUT[reason], f"{counts.total():,}", listing(counts, len(counts)))

    def warn_of_guesses(self) -> None:
        if self.guessed:
            logger.warning(
                "The first and last frames stand in for the dates of %s, which understates effort. "
                "Give each a start and an end in the deployments (--deployments).",
                listing(self.guessed, len(self.guessed)),
            )


def running(deployments: Sequence[Deployment]) -> list[Span]:
    parts = (part for one in deployments for part in one.stretches())
    return [(one.local(one.start), one.local(one.end) + SECOND) for one in parts if one.start and one.end]


def _filled(deployment: Deployment, frames: tuple[datetime, datetime] | None) -> Deployment | None:
    if frames:
        first, last = map(deployment.placed, frames)
        deployment = replace(deployment, start=deployment.start or first, end=deployment.end or last)
    start, end = deployment.start, deployment.end
    return deployment if start and end and seconds_from(start, end) >= 0 else None
