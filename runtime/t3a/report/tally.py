"""One camera's counts: all its frames and sightings, whichever of them the page has room to picture."""

from array import array
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from datetime import date

from t3a.store import CameraRecord, Results, summaries
from t3a.store.events import Event, stored_events
from t3a.text.times import CAPTURE_TIMES

EPOCH = date(1970, 1, 1).toordinal()


@dataclass(slots=True)
class ClassTally:
    frames: int = 0
    sightings: int = 0
    days: Counter[int] = field(default_factory=Counter)  # sightings with a capture time, by days since 1970
    hours: Counter[int] = field(default_factory=Counter)  # and by hour of day


class Sightings:
    """Where a camera's events lie in its order of frames, at 24 bytes each."""

    def __init__(self) -> None:
        self._firsts, self._lasts, self._bests = array("q"), array("q"), array("q")

    def add(self, event: Event) -> None:
        self._firsts.append(event.first.seq)
        self._lasts.append(event.last.seq)
        self._bests.append(event.best.seq)

    def best_of(self, seq: int) -> int:
        """Return the best frame of the event that holds this frame. A frame outside all events stands for itself."""
        index = bisect_right(self._firsts, seq) - 1
        return self._bests[index] if index >= 0 and seq <= self._lasts[index] else seq


@dataclass
class Tally:
    camera: CameraRecord
    classes: dict[str, ClassTally] = field(default_factory=dict)  # the most seen first, and the empty class last
    sightings: Sightings = field(default_factory=Sightings)
    frames: int = 0
    changed: int = 0
    reviewed: int = 0
    errors: int = 0  # files that failed, and clips that broke part-way
    undated: Counter[str] = field(default_factory=Counter)  # frames without a capture time, by what stands in for it
    zones: set[str] = field(default_factory=set)  # of the capture times that have one
    first: date | None = None
    last: date | None = None

    def add(self, event: Event) -> None:
        self.sightings.add(event)
        counts = self.classes.setdefault(event.label, ClassTally())
        counts.sightings += 1
        if event.first.time_source not in CAPTURE_TIMES:
            return
        day = event.start.date()
        counts.days[day.toordinal() - EPOCH] += 1
        counts.hours[event.start.hour] += 1
        self.first = min(self.first or day, day)
        self.last = max(self.last or day, event.end.date() if event.last.time_source in CAPTURE_TIMES else day)
        if zone := event.start.tzname():
            self.zones.add(zone)


def tally_camera(results: Results, camera: CameraRecord) -> Tally:
    tally = Tally(camera)
    for label, time_source, frames, changed, reviewed in summaries.label_counts(results, camera.name):
        tally.classes.setdefault(label, ClassTally()).frames += frames
        tally.frames += frames
        tally.changed += changed
        tally.reviewed += reviewed
        if time_source not in CAPTURE_TIMES:
            tally.undated[time_source] += frames
    for event in stored_events(results, camera.name):
        tally.add(event)

    def place(entry: tuple[str, ClassTally]) -> tuple[bool, int, int]:
        return results.model.role_of(entry[0]) == "empty", -entry[1].sightings, -entry[1].frames

    tally.classes = dict(sorted(tally.classes.items(), key=place))
    tally.errors = summaries.count_files(results, camera.name, faulty=True)
    return tally
