import os
import random
import sys
from datetime import datetime, timedelta

import pytest

from t3a import Runtime
from t3a.adjusters import Tuning
from t3a.domain.records import FileRecord
from t3a.engine.observer import Look, Observation
from t3a.media import prepare
from t3a.media.box import WHOLE
from t3a.media.identity import fingerprint
from t3a.media.paths import storable, volume_of
from t3a.store import adjuster_state
from t3a.store.retention import Retention
from t3a.store.visits import CameraVisits
from tests.models import make_model, picture_of

CLASSES = ("empty", "deer", "person")
CAMERAS = ("gate", "barn")
THUMBNAIL = bytes(3000)
START = datetime(2026, 5, 1)


class Store:
    def __init__(self, runtime):
        self.runtime, self.cameras = runtime, runtime._pipeline.cameras
        self.writer, self.results = self.cameras._writer, self.cameras._writer.results
        self.writer.connection.execute("PRAGMA synchronous = OFF")
        self.rng, self.second = random.Random(0), 0
        self.features = {
            label: [
                runtime._pipeline.featurizer(prepare(picture_of(label, CLASSES, seed=n), (32, 32)).pixels[None])[0]
                for n in range(40)
            ]
            for label in CLASSES
        }
        for camera in CAMERAS:
            runtime.stream(camera, adjuster="t3a")

    def add(self, camera, label, file=None):
        self.second += 1
        seen = Observation(
            (Look(WHOLE, self.rng.choice(self.features[label])),),
            THUMBNAIL,
            START + timedelta(seconds=self.second),
            "given",
        )
        self.cameras.answer(camera, [seen], 0.0, file)

    def fill(self, events, length=20):
        """Events of deer and of nothing by turns, each with one stray frame of a person."""
        for number in range(events):
            for frame in range(length):
                for camera in CAMERAS:
                    self.add(camera, "person" if frame == 7 else CLASSES[number % 2])
        self.cameras.commit()

    def trim(self, limit):
        retention = Retention(self.writer, limit)
        while retention.step():
            pass
        return retention

    def events(self):
        return {
            e.id: (e.label, e.frames, e.start, e.end, e.best.id)
            for camera in CAMERAS
            for e in CameraVisits(self.results, camera)
        }

    def supports(self):
        return [
            self.results.frame_at(camera, seq).id
            for camera in CAMERAS
            for seqs in adjuster_state.supports(self.results, camera).values()
            for seq in seqs
        ]

    def untouchable(self):
        return [list(self.results.rows(f"SELECT * FROM {table}")) for table in ("blocks", "corrections", "cameras")]

    def has_media(self, id):
        return self.results.thumbnail(id) is not None and self.results.features(id) is not None


@pytest.fixture
def store(tmp_path):
    model = make_model(tmp_path / "model", CLASSES, tuning=Tuning(max_supports=3))
    with Runtime(model, state=tmp_path / "results", threads=1) as runtime:
        runtime._pipeline.cameras._thread.stop()
        yield Store(runtime)


def test_what_matters_goes_last_and_events_keep_their_ids(store):
    store.fill(100)
    corrected = store.results.frame_at("gate", 45).id
    store.runtime.stream("gate").correct(corrected, "empty")
    events, supports, untouchable = store.events(), store.supports(), store.untouchable()
    precious = [corrected, *supports, *(event[-1] for event in events.values())]
    oldest, newest = (
        next(frame.id for frame in frames if frame.id not in precious)
        for frames in (list(store.results.frames("barn")), list(store.results.frames("barn"))[::-1])
    )
    assert len(events) == 200 and len(supports) == 18

    assert store.trim(8_000_000).on_disk() <= 8_000_000
    assert store.results.count() == 4000 and store.events() == events
    assert (store.has_media(oldest), store.has_media(newest)) == (False, True)

    assert store.trim(2_000_000).on_disk() <= 2_000_000
    assert store.results.count() < 2000 and store.events() == events
    assert all(map(store.has_media, precious))
    people = [frame for frame in store.results.frames() if frame.label == "person"]
    assert len(people) == len(events)  # which is how the report knows to hide their pictures

    assert store.trim(1_000_000).on_disk() <= 1_000_000
    left = store.events()
    assert 20 < len(left) < len(events) and left.items() <= events.items() and list(events)[-1] in left
    assert all(map(store.has_media, [corrected, *supports]))

    store.trim(100_000)
    assert store.untouchable() == untouchable and store.results.frame(corrected).label == "empty"
    assert store.events().items() <= events.items()


def test_thinned_visits_keep_their_ids_labels_and_lengths(store):
    for number in range(40):
        store.second += 600
        for frame in range(90):  # longer than the gap, between the rows that are left
            store.add("gate", "deer" if number % 2 and frame in (40, 41) else "empty")
    store.cameras.commit()

    def visits():
        return [(one.id, one.labels, one.frames, one.end) for one in CameraVisits(store.results, "gate")]

    before = visits()
    assert [(labels, frames) for _, labels, frames, _ in before] == [(["empty"], 90), (["deer"], 90)] * 20
    store.trim(1_500_000)
    assert store.results.count() < 1800 and visits() == before


def test_it_stays_under_the_limit_while_frames_keep_coming(store):
    retention, seen = Retention(store.writer, 1_000_000), {}
    for _ in range(50):
        store.fill(4, length=4)
        now = store.events()
        assert all(seen.setdefault(id, event) == event for id, event in now.items())
        while retention.step():
            pass
        assert retention.on_disk() <= 1_000_000
    assert 50 < len(now) < len(seen) == 400


def test_a_thinned_event_can_still_be_corrected(store):
    store.fill(25)
    store.trim(700_000)
    event = next(CameraVisits(store.results, "gate"))
    assert store.results.row("SELECT count(*) FROM frames WHERE camera = 'gate' AND seq < 20")[0] < event.frames == 20
    store.runtime.stream("gate").correct(event.best.id, "deer")
    corrected = next(CameraVisits(store.results, "gate"))
    assert (event.label, corrected.label, corrected.id, corrected.frames) == ("empty", "deer", event.id, 20)


@pytest.mark.parametrize("place", ["a drop folder", "an empty mount point", "a share that is away", "a card"])
def test_only_files_cleared_out_of_a_drop_folder_are_forgotten(store, tmp_path, place):
    store.fill(2)
    (folder := tmp_path / "files").mkdir()
    volume = str(folder) if place == "a share that is away" else volume_of(folder)
    with store.cameras._writing() as writer, writer.transaction():
        key = writer.files.add_import(str(folder), volume, watched=place != "a card")
    there = os.fsdecode(b"th\xe9re.jpg") if sys.platform == "linux" else "there.jpg"
    if place != "an empty mount point":
        (folder / there).touch()
    files = [
        FileRecord("gate", storable(name), fingerprint(0, b""), key, START, "file", "ok")
        for name in (there, "gone.jpg")
    ]
    for record in (None, None, None, *files, None):
        store.add("gate", "deer", record)
    store.fill(10)
    store.trim(100_000)
    assert not any(store.results.frame(file.frame_id(None)) for file in files)
    assert [store.writer.files.get(file.id) for file in files] == [
        files[0],
        None if place == "a drop folder" else files[1],
    ]


def test_a_limit_that_cannot_be_kept_is_said_once(store, caplog):
    store.fill(4)
    retention = store.trim(100_000)
    assert not retention.step()
    assert caplog.text.count("Raise max_size") == 1


def test_waiting_snapshots_go_before_their_messages(store):
    store.fill(2)
    with store.cameras._writing() as writer, writer.transaction():
        writer.connection.executemany(
            "INSERT INTO outbox VALUES ('mqtt', ?, '{}', zeroblob(50000))", [(n,) for n in range(60)]
        )
    retention = store.trim(2_000_000)
    sizes = [size for (size,) in store.results.rows("SELECT length(snapshot) FROM outbox ORDER BY key")]
    assert (len(sizes), sizes[0], sizes[-1], retention.lost_messages) == (60, None, 50000, 0)
    assert retention.on_disk() <= 2_000_000
