"""Which of a camera's frames may show a person."""

import logging
from array import array
from bisect import bisect_left
from collections.abc import Collection
from itertools import islice

from t3a.base.times import seconds_of
from t3a.store import Results, summaries, timeline
from t3a.store.events import rules_of
from t3a.store.timeline import START
from t3a.store.visits import CameraVisits, Visit, frames_of

log = logging.getLogger(__name__)

NEAR = 500  # frames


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


def may_show_person(results: Results, visit: Visit) -> bool:
    """Like `People`, for one visit and at a cost that does not grow with the camera: it looks only at those near."""
    labels = set(visit.mentioned)
    if {visit.first.time_source, visit.last.time_source} & {"file", "clock"}:  # others are a gap from their neighbours
        gap = rules_of(results.camera(visit.camera)).gap
        start, end = sorted(map(seconds_of, (visit.start, visit.end)))
        for edge, beyond in ((visit.first, timeline.frames_before), (visit.last, timeline.frames_after)):
            for frame in islice(beyond(results, visit.camera, timeline.position_of(results, edge) or START), NEAR):
                if not (frame.time and start - gap <= seconds_of(frame.time) <= end + gap):
                    break
                labels.update(frame.mentioned)
    return any(label and results.model.may_be_person(label) for label in labels)


def warn_if_blind(results: Results) -> bool:
    """Return whether people may have gone unseen, for want of a class or a detector."""
    model = results.model
    blind = not any(map(model.may_be_person, model.classes)) and summaries.has_frames(results, detected=False)
    if blind:
        log.warning("the model has no class for people, so only those that a reviewer marked can be left out")
    return blind
