"""One camera's counts: all its frames and visits, whichever of them the page has room to picture."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from t3a.base.times import CAPTURE_TIMES
from t3a.domain.records import CameraRecord
from t3a.domain.tally import Visit
from t3a.outputs.accuracy import Accuracy, accuracy_of
from t3a.outputs.effort import Effort
from t3a.store import Results, summaries
from t3a.store.faults import Fault, faults_of
from t3a.store.visits import CameraVisits

EPOCH = date(1970, 1, 1).toordinal()


@dataclass(slots=True)
class ClassTally:
    frames: int = 0
    sightings: int = 0  # visits with this label
    deployed: int = 0  # those within the camera days
    days: Counter[int] = field(default_factory=Counter)  # sightings with a capture time, by days since 1970
    hours: Counter[int] = field(default_factory=Counter)  # and by hour of day


@dataclass
class Tally:
    camera: CameraRecord
    classes: dict[str, ClassTally] = field(default_factory=dict)  # the most seen first, and the empty class last
    best: "array[int]" = field(default_factory=lambda: array("q"))  # the `seq` of each sighting's best frame
    days: float = 0.0  # on which the camera ran
    frames: int = 0
    changed: int = 0
    reviewed: int = 0
    errors: int = 0  # files that failed, and clips that broke part-way
    undated: Counter[str] = field(default_factory=Counter)  # frames without a capture time, by what stands in for it
    zones: set[str] = field(default_factory=set)  # of the capture times that have one
    first: date | None = None
    last: date | None = None
    accuracy: Accuracy | None = None
    faults: list[Fault] = field(default_factory=list)

    def add(self, visit: Visit, deployed: bool) -> None:
        captured, day = visit.time_source in CAPTURE_TIMES, visit.start.date()
        for seen in visit.sightings:
            self.best.append(seen.best.seq)
            counts = self.classes.setdefault(seen.label, ClassTally())
            counts.sightings += 1
            counts.deployed += deployed
            if captured:
                counts.days[day.toordinal() - EPOCH] += 1
                counts.hours[visit.start.hour] += 1
        if captured:
            self.first = min(self.first or day, day)
            self.last = max(self.last or day, visit.end.date())
            self.zones.update(filter(None, [visit.start.tzname()]))


def tally_camera(results: Results, camera: CameraRecord, effort: Effort, gap: float | None) -> Tally:
    tally = Tally(camera, days=effort.days(camera.name))
    for label, time_source, frames, changed, reviewed in summaries.label_counts(results, camera.name):
        tally.classes.setdefault(label, ClassTally()).frames += frames
        tally.frames += frames
        tally.changed += changed
        tally.reviewed += reviewed
        if time_source not in CAPTURE_TIMES:
            tally.undated[time_source] += frames
    for visit in CameraVisits(results, camera.name, gap):
        tally.add(visit, effort.deployment_of(visit) is not None)

    def place(entry: tuple[str, ClassTally]) -> tuple[bool, int, int]:
        return results.model.role_of(entry[0]) == "empty", -entry[1].sightings, -entry[1].frames

    tally.classes = dict(sorted(tally.classes.items(), key=place))
    tally.errors = summaries.count_files(results, camera.name, faulty=True)
    tally.accuracy, tally.faults = accuracy_of(results, camera.name), faults_of(results, camera.name)
    return tally
