from datetime import timedelta

import numpy as np
import pytest

from t3a.store import FrameRecord
from t3a.store.events import EventRules, EventTracker
from tests.cards import NOON

LABELS = {"-": "empty", "d": "deer", "f": "fox"}


def events_of(script, **rules):
    """A letter is a frame, a second after the last; a capital is a reviewed one; a space is a gap of ten minutes."""
    tracker, events, seconds = EventTracker(EventRules(**rules), {"empty": "empty"}), [], 0
    for seq, letter in enumerate(script):
        seconds += 600 if letter == " " else 1
        if letter != " ":
            label, time = LABELS[letter.lower()], NOON + timedelta(seconds=seconds)
            reviewed = label if letter.isupper() else None
            confidence = 0.9 - abs(seq - 1) / 1000
            events += tracker.add(
                FrameRecord(f"f{seq}", "gate", seq, "m", time, "exif", label, confidence, correction=reviewed)
            )
    return events + tracker.close()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("ddd ddd", [("deer", 3), ("deer", 3)]),
        ("d-d", [("deer", 3)]),
        ("--d", [("deer", 3)]),
        ("ddfdd-ddff", [("deer", 10)]),
        ("ddddfff", [("deer", 4), ("fox", 3)]),
        ("-" * 20 + "d" + "-" * 20, [("empty", 41)]),
        ("dFd", [("fox", 3)]),
        ("ddddFdddd", [("deer", 4), ("fox", 1), ("deer", 4)]),
        ("DF", [("deer", 1), ("fox", 1)]),
    ],
)
def test_what_counts_as_one_sighting(script, expected):
    assert [(event.label, event.frames) for event in events_of(script)] == expected


def test_best_frame_length_and_id():
    first, second = events_of("ddddddD", max_length=4)
    assert (first.frames, first.best.id, second.best.id) == (5, "f1", "f6")
    assert (first.end - first.start).total_seconds() == 4
    assert first.id == events_of("f")[0].id != second.id


@pytest.mark.parametrize("seed", range(20))
def test_every_frame_is_in_exactly_one_event(seed):
    script = "".join(np.random.default_rng(seed).choice(list("---dddffDF "), 200))
    events = events_of(script, max_length=8)
    spans = [script[event.first.seq : event.last.seq + 1] for event in events]
    assert "".join(spans) == script.replace(" ", "")
    for event, span in zip(events, spans, strict=True):
        assert event.frames == len(span) <= 9
        assert event.best.label == event.label
        assert {LABELS[letter.lower()] for letter in span if letter.isupper()} <= {event.label}
