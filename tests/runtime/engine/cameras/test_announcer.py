"""Messages, the outbox and the store agree, through silences, crashes and full disks."""

import json
import random
import re
from datetime import datetime, timedelta, timezone
from itertools import pairwise

import numpy as np
import pytest

from t3a import StoreFullError
from t3a.adjusters import Tuning
from t3a.data.detections import given_boxes
from t3a.domain.records import FileRecord
from t3a.engine.cameras import Live
from t3a.engine.cameras.commands import RenameLabel
from t3a.engine.pipeline import Pipeline
from t3a.model import Model
from t3a.sources.live.config import Config
from t3a.sources.live.feeds.source import Shot
from t3a.sources.live.live_camera import LiveCamera
from t3a.store import Results, outbox
from t3a.store.outbox import MQTT, STDOUT
from t3a.store.visits import CameraVisits, frames_of
from tests.models import CLASSES, make_model, picture_of
from tests.reviews import review

START = datetime(2026, 5, 1, tzinfo=timezone.utc)


class Box:
    """One live camera on a real store, committed only when a test says so."""

    def __init__(self, model, folder, events=None, **camera):
        config = Config(
            model=model,
            out=folder,
            cameras={"gate": {"webcam": 0, "adjuster": "none", **camera}},
            events={"gap": 10, **(events or {})},
            mqtt={"host": "127.0.0.1"},
        )
        self.pipeline = Pipeline(Model.open(model), folder, threads=1, live=Live([STDOUT, MQTT]))
        self.cameras, self.outbox = self.pipeline.cameras, self.pipeline.cameras.outbox
        self.cameras.committer.stop()
        self.gate, self.second = LiveCamera("gate", config, self.pipeline), 0

    def show(self, label, second):
        self.gate.classify(Shot(lambda: picture_of(label, seed=second), time=START + timedelta(seconds=second)))

    def play(self, script, share=0.53):
        """Show a frame each second: a class by its initial, `.` for empty, or a mix of two, as in `(df)`.

        Returns each message with the second that brought it.
        """
        classes, heard = self.pipeline.model.classes, []
        names = {name[0]: name for name in classes} | {".": "empty"}
        for second, step in enumerate(re.findall(r"\(..\)|.", script), self.second):
            pictures = [picture_of(names[letter], classes) for letter in step.strip("()")]
            frame = (share * pictures[0] + (1 - share) * pictures[-1]).astype(np.uint8)
            self.gate.classify(Shot(lambda frame=frame: frame, time=START + timedelta(seconds=second)))
            if self.outbox.urgent:
                self.cameras.commit()
                heard += [(second, message) for message in self.take()]
            self.second = second + 1
        return heard

    def take(self, sink=STDOUT):
        taken = []
        while message := self.outbox.next(sink, 0):
            taken.append(json.loads(message.event))
            self.outbox.delivered(sink, message)
        return taken

    def crash(self):
        self.cameras.committer.writer = None
        self.pipeline.close()


@pytest.mark.parametrize("seed", range(3))
def test_messages_name_the_stored_visits_whatever_interrupts(model, tmp_path, seed):
    rng, box, heard, label, second = random.Random(seed), Box(model, tmp_path, {"max_length": 40}), [], "deer", 0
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
            box = Box(model, tmp_path, {"max_length": 40})
    box.cameras.end_visits(["gate"])
    box.cameras.commit()
    heard += box.take()
    broker = box.take(MQTT)
    box.pipeline.close()
    with Results.open(tmp_path) as results:
        stored = {one.id: (one.label, one.sightings[0].best.id) for one in CameraVisits(results, "gate")}
        assert results.row("SELECT count(*) FROM outbox") == (0,)
    assert len(stored) > 10
    assert {m["id"]: (m["label"], m["best_frame"]) for m in broker if m["type"] == "end"} == stored
    assert re.fullmatch("(s+e)+", "".join(m["type"][0] for m in broker))
    assert all(one["id"] == following["id"] for one, following in pairwise(broker) if one["type"] == "start")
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


def brief(heard):
    return [f"{at} {m['type']} {m['label']}" + "?" * m["uncertain"] for at, m in heard if m["label"] != "empty"]


@pytest.fixture(scope="module")
def doubting(tmp_path_factory):
    """Like `model`, with a threshold of its own under which a mix of two classes is uncertain."""
    return make_model(tmp_path_factory.mktemp("models") / "doubting", tuning=Tuning(min_confidences={"none": 0.9}))


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("models") / "door", ("closed", "open"))


@pytest.mark.parametrize(
    ("script", "options", "messages"),
    [
        ("...dd......", {}, ["3 start deer", "7 end deer"]),
        ("." + "df" * 10 + "d......", {}, ["1 start deer", "27 end deer"]),
        ("." + "dd." * 6 + "......", {}, ["1 start deer", "23 end deer"]),
        (".dddddddddd....d......", {}, ["1 start deer", "21 end deer"]),
        (".dddddfffff", {}, ["1 start deer", "8 start fox"]),
        (".fddddddd", {}, ["1 start fox", "4 start deer"]),
        (".(df)......", {}, ["1 start deer?", "4 end deer?"]),
        (".(df)", {"min_confidence": 0.8}, ["1 start deer?"]),
        (".(d.)......", {}, []),
        (".(d.)(d.)", {}, ["2 start deer?"]),
        (".(d.)(d.)......", {"min_confidence": 0.8}, []),
        (".ddd....", {"min_confidence": 1}, []),
        (".dddddfff......", {"events": {"labels": "fox"}}, ["8 start fox", "11 end fox"]),
        (".dddddfff", {"events": {"ignore": "Deer"}}, ["8 start fox"]),
        (".dddddfff", {"events": {"ignore": "deer"}, "labels": "deer"}, ["1 start deer"]),
        (".dddddfff", {"events": {"ignore": "deer"}, "ignore": "fox"}, ["1 start deer"]),
    ],
)
def test_every_stay_is_announced_once(doubting, tmp_path, script, options, messages):
    box = Box(doubting, tmp_path, **options)
    assert brief(box.play(script)) == messages
    box.pipeline.close()


@pytest.mark.parametrize("motion", [False, True])
@pytest.mark.parametrize("shut", [3, 7, 25])
def test_a_state_follows_a_slight_change_however_long_the_last_one_lasted(door, tmp_path, motion, shut):
    box = Box(door, tmp_path, adjuster="guarded", motion=motion)
    heard = brief(box.play("c" * shut + "(oc)" * 12, share=0.68))
    assert heard[1:] == [f"{shut + 2} end closed", f"{shut + 2} start open"]
    box.pipeline.close()


def test_a_renamed_label_is_announced_under_its_new_name(model, tmp_path):
    box = Box(model, tmp_path, labels="deer")
    box.cameras.carry_out(RenameLabel("deer", "roe deer"))
    assert brief(box.play(".f...d")) == ["5 start roe deer"]
    box.pipeline.close()


def test_a_message_has_the_box_and_the_count_of_a_detector(model, tmp_path):
    box = Box(model, tmp_path)
    boxes = [
        [0.1, 0.2, 0.3, 0.4],
        {"bbox": [0.5, 0.5, 0.2, 0.2], "conf": 0.8},
        {"bbox": [0, 0, 1, 0.5], "category": "2"},
    ]
    box.cameras.answer("gate", [box.pipeline.observer.observe(picture_of("deer"), detections=given_boxes(boxes))])
    box.cameras.commit()
    assert [(m["label"], m["count"], m["box"], m["labels"]) for m in box.take()] == [
        ("deer", 2, [0.1, 0.2, 0.3, 0.4], ["deer", "person"]),
        ("person", 1, [0, 0, 1, 0.5], ["deer", "person"]),
    ]
    box.pipeline.close()


def test_a_door_that_opens_behind_the_motion_gate_stays_open(door, tmp_path):
    box = Box(door, tmp_path, motion=True, ignore="closed")
    assert brief(box.play("c" * 100 + "o" * 100)) == ["102 start open"]
    assert box.cameras.state("gate")["label"] == "open" and box.gate.status.classified < 60
    assert brief(box.play("c" * 10)) == ["202 end open"]
    box.cameras.end_visits(["gate"])
    assert [box.cameras.state("gate")[key] for key in ("type", "label")] == ["start", "closed"]
    box.cameras.commit()
    with Results.open(tmp_path) as results:
        assert [visit.label for visit in CameraVisits(results, "gate")] == ["closed", "open", "closed"]
    box.pipeline.close()
    box = Box(door, tmp_path)
    assert box.cameras.state("gate")["label"] == "closed"
    box.pipeline.close()


@pytest.mark.parametrize("way", ["watched", "uploaded", "uploaded without times", "posted", "timed", "card"])
@pytest.mark.parametrize("said", ["open", "closed"])
def test_one_label_on_a_visit_never_teaches_that_closed_is_open(door, tmp_path, way, said):
    box, classes = Box(door, tmp_path), ("closed", "open")
    camera = "gate" if way.startswith(("watched", "uploaded")) else box.cameras.open("other", "none")
    source = {"uploaded without times": "file", "posted": "clock"}.get(way, "given")
    key = box.cameras.add_import(tmp_path, watched=way != "card")
    for second, letter in enumerate("c" * 17 + "o" * 93):
        time, picture = START + timedelta(seconds=second / 2), picture_of("co".index(letter), classes, seed=second)
        file = FileRecord(camera, f"{second}.jpg", "1-0", key, time, source, "ok")
        seen = box.pipeline.observer.observe(picture, time, source)
        box.cameras.answer(camera, [seen], file=file if way.startswith(("uploaded", "card")) else None)
    box.pipeline.close()
    with Results.latest(tmp_path) as results:
        visit = next(one for one in CameraVisits(results, camera) if said in one.mentioned)
        review(tmp_path, [(visit.id, said)])
        taught = {(one.model_label, one.taught_label) for one in frames_of(results, visit) if one.taught_label}
    assert taught == {(said, said)}


def test_on_a_full_disk_messages_come_from_a_bounded_queue_and_the_rest_are_saved_later(model, tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_UNSAVED", 10)
    box, printed = Box(model, tmp_path), []
    box.cameras.commit()
    box.cameras.committer.writer.connection.execute("PRAGMA max_page_count = 1")  # which is to say, no more than it has
    for number in range(5):
        box.show("deer", 100 * number)
    with pytest.raises(StoreFullError):
        box.cameras.commit()
    for number in range(5, 20):
        printed += box.take()
        box.show("deer", 100 * number)
    printed += box.take()
    assert (len(printed), box.outbox.lost, box.outbox.waiting()) == (39, 29, {STDOUT: 0, MQTT: 10})
    box.cameras.committer.writer.connection.execute("PRAGMA max_page_count = 100000")
    box.pipeline.close()
    box = Box(model, tmp_path)
    assert (box.take(), box.take(MQTT)) == ([], printed[-10:])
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
