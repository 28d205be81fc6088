"""Which of a camera's events may show a person."""

from collections import deque
from collections.abc import Collection
from datetime import datetime

from t3a.report.tally import Tally
from t3a.store import Results, summaries
from t3a.store.events import EventRules
from t3a.text.times import CAPTURE_TIMES, seconds_of


def events_with_people(results: Results, tally: Tally, people: Collection[str]) -> set[int]:
    """Return the best frame of each event in which the model, the plain head or a reviewer gave one of these labels.

    A change of label splits a burst into events, and the part where a person went unrecognised is as private as the
    rest. So the events within one gap of such a frame count too or, without capture times, those beside a reviewed one.
    """
    gap = EventRules(**tally.camera.settings.get("events", {})).gap
    private: set[int] = set()
    recent: deque[tuple[float, int]] = deque()  # the time of each latest event's last frame so far
    last_person = float("inf")
    previous, follows_review = None, False
    answers = summaries.timed_answers(results, tally.camera.name)
    for seq, time, time_source, label, source_label, correction, boxed_person in answers:
        event = tally.sightings.best_of(seq)
        person = boxed_person or label in people or source_label in people or correction in people
        if person or follows_review:
            private.add(event)
        follows_review = correction in people and time_source not in CAPTURE_TIMES
        if follows_review and previous is not None:
            private.add(previous)
        previous = event
        if time_source not in CAPTURE_TIMES:
            continue
        now = seconds_of(datetime.fromisoformat(time))
        while recent and abs(now - recent[0][0]) > gap:
            recent.popleft()
        if person:
            private.update(earlier for _, earlier in recent)
            recent.clear()
            last_person = now
        elif abs(now - last_person) <= gap:
            private.add(event)
        else:
            if recent and recent[-1][1] == event:
                recent.pop()
            recent.append((now, event))
    return private
