"""When each camera ran, and which of its visits therefore count."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta
from pathlib import Path

from t3a.base.errors import InputError
from t3a.base.names import listing
from t3a.base.times import seconds_from
from t3a.domain.records import UNDATED, Position
from t3a.domain.tally import Visit
from t3a.domain.visits import VisitRules
from t3a.outputs.deployments import SECOND, Deployment, read_deployments
from t3a.outputs.options import Options
from t3a.store import Results, visits
from t3a.store.deployments import kept_deployments
from t3a.store.faults import faults_of
from t3a.store.visits import CameraVisits

logger = logging.getLogger(__name__)

DAY = 86400
MOST_OCCASIONS = 5000
Span = tuple[datetime, datetime]  # as the camera's clock read: the first second, and the one after the last

SHARED = "The cameras at %s count as one: their records are merged, and a day on which any of them ran counts once"
LEFT_OUT = {
    "undated": "Left out %s visits whose files hold no capture time, at %s",
    "outside": "Left out %s visits outside the deployments or in their outages, at %s. Check the dates and clocks.",
}


class Effort:
    """The deployments of some cameras. Where the user gave no dates, the first and last frames stand in."""

    def __init__(self, results: Results, path: Path | None, cameras: Sequence[str] = ()) -> None:
        self._results = results
        self.undated: set[tuple[str, str]] = set()  # cameras, each with a label that `visits` could not place
        self._stored = list(cameras) or [camera.name for camera in results.cameras()]
        spans = {name: visits.span(results, name) for name in self._stored}
        given = {name: [Deployment(name, name)] for name in self._stored}
        if path := path or kept_deployments(results.folder):
            missing: list[str] = []
            given = read_deployments(path, dict.fromkeys(spans, False), missing, others=not cameras, placed=False)
            if missing:
                raise InputError(f"please give {missing[0]}")
        self.guessed = [name for name, places in given.items() if not all(one.start and one.end for one in places)]
        self.deployments: Mapping[str, list[Deployment]] = {
            name: [filled for one in reversed(places) if (filled := _filled(one, spans.get(name)))]
            for name, places in given.items()
        }
        self.cameras: dict[str, set[str]] = {}  # by station, also where nobody knows when they ran
        for name, places in given.items():
            for one in places:
                self.cameras.setdefault(one.station, set()).add(name)
        for name in self._stored:
            self._leave_out_blind(name, failed=not spans[name] and results.camera(name).next_seq > 0)

    @classmethod
    def asked(cls, results: Results, options: Options) -> "Effort":
        return cls(results, options.deployments, [options.camera] if options.camera else ())

    def _leave_out_blind(self, camera: str, *, failed: bool) -> None:
        """A deployment of which no picture has a time would give zeros, so it is an outage from start to end."""
        if failed or next(visits.after(self._results, camera, Position(UNDATED, -1)), None):
            seen = {one.id for one in map(self.deployment_of, CameraVisits(self._results, camera)) if one}
            for at, one in enumerate(self.deployments[camera]):
                if one.id not in seen and one.start:
                    logger.warning("%s counts as not running, since none of its pictures has a capture time", one.id)
                    self.deployments[camera][at] = replace(one, outages=((one.start, None),))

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
        return self.deployment_at(visit.camera, visit.start if visit.dated else None)

    def deployment_at(self, camera: str, moment: datetime | None) -> Deployment | None:
        """The latest, where one ends in the second in which the next starts."""
        return next((one for one in reversed(self.deployments.get(camera, ())) if moment and one.covers(moment)), None)

    def visits(self, gap: float = math.inf) -> Iterator[tuple[Deployment, Visit]]:
        """Yield the visits with a species in them that fall within a deployment, and then warn of the others.

        `gap` applies only to the cameras whose own is longer.
        """
        results = self._results
        left_out: dict[str, Counter[str]] = {reason: Counter() for reason in LEFT_OUT}
        for camera in self._stored:
            own = VisitRules.of(results.camera(camera)).gap
            for visit in CameraVisits(results, camera, min(own, gap)):
                if results.model.role_of(visit.label) in ("empty", "unknown"):
                    continue
                if deployment := self.deployment_of(visit):
                    yield deployment, visit
                else:
                    left_out["outside" if visit.dated else "undated"][camera] += 1
                    self.undated.update((camera, label) for label in visit.labels if not visit.dated)
        for reason, counts in left_out.items():
            if counts:
                logger.warning(LEFT_OUT[reason], f"{counts.total():,}", listing(counts, len(counts)))

    def remark(self) -> None:
        """Say what a table of effort takes for granted."""
        if shared := [station for station, cameras in self.cameras.items() if len(cameras) > 1]:
            logger.info(SHARED, listing(shared, len(shared)))
        for fault in (one for camera in self._stored for one in faults_of(self._results, camera)):
            if fault.kind == "blocked" and self.deployment_at(fault.camera, fault.since):
                logger.warning("Camera %s seems %s. If it could not see, add that as an outage.", fault.camera, fault)
        if self.guessed:
            logger.warning(
                "The first and last frames stand in for the dates of %s, which understates effort. "
                "Give each a start and an end in the deployments (--deployments).",
                listing(self.guessed, len(self.guessed)),
            )


class Occasions:
    """Periods of whole days that all stations share, from the midnight before the first camera started."""

    def __init__(self, effort: Effort, days: int) -> None:
        self._effort = effort
        places = [one for some in effort.deployments.values() for one in some]
        times = [moment for span in running([replace(one, outages=()) for one in places]) for moment in span]
        if not times:
            raise InputError("no camera has dates on which it ran. Give a table of camera,start,end (--deployments).")
        self._start, self._length = datetime.combine(min(times), time()), timedelta(days)
        count = math.ceil((max(times) - self._start) / self._length)
        if count > MOST_OCCASIONS:
            raise InputError(
                f"from {min(times):%Y-%m-%d} to {max(times):%Y-%m-%d} there are {count:,} occasions, and the limit is "
                f"{MOST_OCCASIONS:,}. Check the deployments' dates and the cameras' clocks, or make occasions longer."
            )
        self.names = [(self._start + at * self._length).date().isoformat() for at in range(count)]
        self.running: dict[str, list[list[Span]]] = {one: [[] for _ in self.names] for one in sorted(effort.cameras)}
        for station, cameras in effort.stations().items():
            for start, end in running([one for some in cameras.values() for one in some]):
                for at in range(self._index(start), self._index(end - SECOND) + 1):
                    opens = self._start + at * self._length
                    self.running[station][at].append((max(start, opens), opens + min(end - opens, self._length)))

    def cell(self, camera: str, moment: datetime | None) -> tuple[str, int] | None:
        """Return the station and the occasion, if the camera was running."""
        place = self._effort.deployment_at(camera, moment)
        return (place.station, self._index(place.local(moment))) if place and moment else None

    def _index(self, moment: datetime) -> int:
        return (moment - self._start) // self._length


def running(deployments: Sequence[Deployment]) -> list[Span]:
    """When any of them ran. A station is one unit, so a day on which two of its cameras ran counts once."""
    parts = (part for one in deployments for part in one.stretches())
    spans: list[Span] = []
    for start, end in sorted(
        (one.local(one.start), one.local(one.end) + SECOND) for one in parts if one.start and one.end
    ):
        if spans and start <= spans[-1][1]:
            start, end = spans[-1][0], max(end, spans.pop()[1])
        spans.append((start, end))
    return spans


def _filled(deployment: Deployment, frames: tuple[datetime, datetime] | None) -> Deployment | None:
    if frames:
        first, last = map(deployment.placed, frames)
        deployment = replace(deployment, start=deployment.start or first, end=deployment.end or last)
    start, end = deployment.start, deployment.end
    return deployment if start and end and seconds_from(start, end) >= 0 else None
