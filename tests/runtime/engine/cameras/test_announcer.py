"""Messages, the outbox and the store agree, through silences, crashes and full disks."""

import json
import random
from datetime import datetime, timedelta, timezone

import pytest

from t3a import StoreFullError, Stream
from t3a.engine.cameras import Live
from t3a.engine.pipeline import Pipeline
from t3a.model import Model
from t3a.sources.live.config import Config
from t3a.sources.live.feeds.source import Shot
from t3a.sources.live.live_camera import LiveCamera
from t3a.store import Results, outbox
from t3a.store.outbox import MQTT, STDOUT
from t3a.store.visits import CameraVisits
from tests.models import CLASSES, picture_of

START = datetime(2026, 5, 1, tzinfo=timezone.utc)


class Box:
    """One live camera on a real store, committed only when a test says so."""

    def __init__(self, model, folder, events=None, **camera):
        config = Config(
            model=model,
            out=folder,
            cameras={"gate": {"webcam": 0, "adjuster": "none", **camera}},
            events={"gap": 10, "max_length": 40, **(events or {})},
            mqtt={"host": "127.0.0.1"},
        )
        self.pipeline = Pipeline(Model.open(model), folder, threads=1, live=Live([STDOUT, MQTT]))
        self.cameras, self.outbox = self.pipeline.cameras, self.pipeline.cameras.outbox
        self.cameras._thread.stop()
        self.gate = LiveCamera("gate", config, self.pipeline)

    def show(self, label, second):
        self.gate.classify(Shot(lambda: picture_of(label, seed=second), time=START + timedelta(seconds=second)))

    def take(self, sink=STDOUT):
        taken = []
        while message := self.outbox.next(sink, 0):
            taken.append(json.loads(message.event))
            self.outbox.delivered(sink, message)
        return taken

    def crash(self):
        self.cameras._writer = None
        self.pipeline.close()


@pytest.mark.parametrize("seed", range(6))
def test_messages_name_the_stored_events_whatever_interrupts(model, tmp_path, seed):
    rng, box, heard, label, second = random.Random(seed), Box(model, tmp_path), [], "deer", 0
    for _ in range(250):
        label = rng.choice(CLASSES) if rng.random() < 0.25 else label
        second += 30 if rng.random() < 0.03 else 1
        box.show(label, second)
        if rng.random() < 0.1:
            box.cameras.end_visits(["gate"])
        if rng.random() < 0.3:
            box.cameras.commit()
            heard += box.take()
        if rng.random() < 0.03:
            box.crash()
            box = Box(model, tmp_path)
    box.cameras.end_visits(["gate"])
    box.cameras.commit()
    heard += box.take()
    broker = box.take(MQTT)
    box.pipeline.close()
    with Results.open(tmp_path) as results:
        stored = {event.id: (event.label, event.frames, event.best.id) for event in CameraVisits(results, "gate")}
        assert results.row("SELECT count(*) FROM outbox") == (0,)
    assert len(stored) > 10
    assert {m["id"]: (m["label"], m["frames"], m["best_frame"]) for m in broker if m["type"] == "end"} == stored
    assert [m["type"] for m in broker] == ["start", "end"] * (len(broker) // 2)
    assert [m["id"] for m in broker[::2]] == [m["id"] for m in broker[1::2]]
    assert set(map(json.dumps, heard)) == set(map(json.dumps, broker))


def test_nothing_is_published_before_it_is_committed(model, tmp_path):
    box = Box(model, tmp_path)
    box.show("deer", 0)
    assert box.take() == [] and box.outbox.urgent
    box.cameras.commit()
    assert [(m["type"], m["label"], m["start"], m["end"]) for m in box.take()] == [
        ("start", "deer", "2026-05-01T00:00:00.000+00:00", None)
    ]
    assert box.outbox.waiting() == {STDOUT: 0, MQTT: 1}
    box.pipeline.close()


@pytest.mark.parametrize(
    ("options", "labels"),
    [
        ({"events": {"labels": ["fox"]}}, ["fox"]),
        ({"events": {"ignore": "fox"}}, ["empty", "deer"]),
        ({"min_confidence": 1}, []),
    ],
)
def test_events_are_filtered_by_label_and_confidence(model, tmp_path, options, labels):
    box = Box(model, tmp_path, **options)
    for second in range(12):
        box.show(CLASSES[second // 4], second)
    box.cameras.end_visits(["gate"])
    box.cameras.commit()
    assert [m["label"] for m in box.take()] == [label for label in labels for _ in ("start", "end")]
    box.pipeline.close()


def test_on_a_full_disk_messages_come_from_a_bounded_queue_and_the_rest_are_saved_later(model, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_UNSAVED", 10)
    box, printed = Box(model, tmp_path), []
    box.cameras.commit()
    box.cameras._writer.connection.execute("PRAGMA max_page_count = 1")  # which is to say, no more than it has
    for number in range(5):
        box.show("deer", 100 * number)
    with pytest.raises(StoreFullError):
        box.cameras.commit()
    for number in range(5, 20):
        printed += box.take()
        box.show("deer", 100 * number)
    printed += box.take()
    assert (len(printed), box.outbox.lost, box.outbox.waiting()) == (39, 29, {STDOUT: 0, MQTT: 10})
    box.cameras._writer.connection.execute("PRAGMA max_page_count = 100000")
    box.pipeline.close()
    box = Box(model, tmp_path)
    assert (box.take(), box.take(MQTT)) == ([], printed[-10:])
    box.pipeline.close()


def test_a_message_commits_its_own_camera_and_leaves_the_others_for_later(model, tmp_path):
    box = Box(model, tmp_path)
    barn, results = Stream("barn", box.pipeline, 0, None), box.cameras._writer.results
    box.cameras.open("barn", None)
    box.cameras.commit()
    barn.classify(picture_of("fox"))
    box.show("deer", 0)
    box.cameras.commit(early=True)
    assert len(box.take()) == 1
    assert [(c.name, c.seen, len(list(results.frames(c.name)))) for c in results.cameras()] == [
        ("barn", 0, 0),
        ("gate", 1, 1),
    ]
    box.cameras.commit()
    assert [(c.seen, len(list(results.frames(c.name)))) for c in results.cameras()] == [(1, 1), (1, 1)]
    box.pipeline.close()


def test_a_start_whose_frames_were_lost_still_gets_its_end(model, tmp_path):
    box = Box(model, tmp_path)
    box.show("deer", 0)
    box.cameras._pending.rows.clear()  # as when a disk stays full for long
    box.pipeline.close()
    box = Box(model, tmp_path)
    box.cameras.commit()
    start, end = box.take()
    assert (start["type"], end["type"], end["id"]) == ("start", "end", start["id"])
    box.pipeline.close()
