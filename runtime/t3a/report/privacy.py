"""Which of a camera's frames may show a person."""

from array import array
from bisect import bisect_left
from collections.abc import Collection

from t3a.store import Results, summaries
from t3a.store.events import rules_of
from t3a.store.visits import CameraVisits, Visit, frames_of
from t3a.text.times import seconds_of


class People:
    """The visits in which the model, the plain head, a detector or a reviewer saw a person. Ask with `in`.

    The part of a stay where a person went unrecognised is as private as the rest, and without capture times a stay may
    be cut in several. So the visits within one gap of such a frame count too.
    """

    def __init__(self, results: Results, camera: str, labels: Collection[str]) -> None:
        self._gap = rules_of(results.camera(camera)).gap
        frames = summaries.with_people(results, camera, labels)
        self._times = array("d", sorted(seconds_of(frame.time) for frame in frames if frame.time))

    def __contains__(self, visit: Visit) -> bool:
        start, end = sorted(map(seconds_of, (visit.start, visit.end)))
        at = bisect_left(self._times, start - self._gap)
        return at < len(self._times) and self._times[at] <= end + self._gap


def private_frames(results: Results, camera: str, labels: Collection[str]) -> set[int]:
    """Return the `seq` of every frame of those visits."""
    people = People(results, camera, labels)
    visits = (visit for visit in CameraVisits(results, camera) if visit in people)
    frames = {frame.seq for visit in visits for frame in frames_of(results, visit)}
    return frames | {frame.seq for frame in summaries.with_people(results, camera, labels)}
