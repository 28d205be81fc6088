"""One camera's counts: all its frames and visits, whichever of them the page has room to picture."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from t3a.base.times import CAPTURE_TIMES
from t3a.domain.records import CameraRecord
from t3a.domain.tally import Visit
from t3a.outputs.effort import Effort
from t3a.store import Results, summaries
from t3a.store.faults import faults_of
from t3a.store.visits import CameraVisits

EPOCH = date(1970, 1, 1).toordinal()


@dataclass(slots=True)
class LabelTally:
    label: str
    role: str
    frames: int = 0
    visits: int = 0
    reviewed: int = 0  # of those
    deployed: int = 0  # those within the camera days
    # Those with a capture time, by days since 1970 or by hour of day, and by whether they are reviewed
    days: Counter[tuple[int, bool]] = field(default_factory=Counter)
    hours: Counter[tuple[int, bool]] = field(default_factory=Counter)

    def as_json(self) -> dict[str, object]:
        plain = {name: getattr(self, name) for name in ("label", "role", "frames", "visits", "reviewed", "deployed")}
        return plain | {
            name: [(key, count, count * reviewed) for (key, reviewed), count in counts.items()]
            for name, counts in (("days", self.days), ("hours", self.hours))
        }


class Tally:
    def __init__(self, results: Results, camera: CameraRecord, effort: Effort, gap: float | None) -> None:
        self._results, self._effort, self.camera = results, effort, camera
        self.labels: dict[str, LabelTally] = {}  # the most seen first, and the empty one last
        self.best = array("q")  # the `seq` of each sighting's best frame
        self.frames = self._changed = 0
        self.errors = summaries.count_files(results, camera.name, faulty=True)  # with clips that broke part-way
        self.first: date | None = None
        self.last: date | None = None
        self._undated = Counter[str]()  # frames without a capture time, by what stands in for it
        self._zones: set[str] = set()  # of the capture times that have one
        for label, time_source, frames, changed in summaries.label_counts(results, camera.name):
            self._of(label).frames += frames
            self.frames += frames
            self._changed += changed
            self._undated[time_source] += 0 if time_source in CAPTURE_TIMES else frames
        for visit in CameraVisits(results, camera.name, gap):
            self._add(visit)
        ranked = sorted(self.labels.values(), key=lambda one: (one.role == "empty", -one.visits, -one.frames))
        self.labels = {one.label: one for one in ranked}
        self.seen = [one for one in ranked if one.visits and one.role != "empty"]

    def _of(self, label: str) -> LabelTally:
        if label not in self.labels:
            self.labels[label] = LabelTally(label, self._results.model.role_of(label))
        return self.labels[label]

    def _add(self, visit: Visit) -> None:
        captured, day = visit.dated and visit.time_source in CAPTURE_TIMES, visit.start.date()
        deployed = self._effort.deployment_of(visit) is not None
        for seen in visit.sightings:
            self.best.append(seen.best.seq)
            counts = self._of(seen.label)
            counts.visits += 1
            counts.reviewed += seen.reviewed
            counts.deployed += deployed
            if captured:
                counts.days[day.toordinal() - EPOCH, seen.reviewed] += 1
                counts.hours[visit.start.hour, seen.reviewed] += 1
        if captured:
            self.first, self.last = min(self.first or day, day), max(self.last or day, visit.end.date())
            self._zones.update(filter(None, [visit.start.tzname()]))

    def as_json(self) -> dict[str, object]:
        camera = self.camera
        return {
            "name": camera.name,
            "adjuster": camera.adjuster,
            "frozen": camera.frozen,
            "frames": self.frames,
            "days": round(self._effort.days(camera.name), 3),
            "guessed": camera.name in self._effort.guessed,
            "removed": max(camera.seen - self.frames, 0),
            "changed": self._changed,
            "errors": self.errors,
            "undated": [self._undated["file"], self._undated.total() - self._undated["file"]],
            "zones": sorted(self._zones),
            "first": self.first and self.first.isoformat(),
            "last": self.last and self.last.isoformat(),
            "faults": [fault.as_json() for fault in faults_of(self._results, camera.name)],
            "labels": [one.as_json() for one in self.labels.values()],
        }
