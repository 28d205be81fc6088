import os
import random
import shutil
import sys
from datetime import datetime, timedelta, timezone

import pytest

from t3a import Runtime
from t3a.adjusters import Tuning
from t3a.domain.records import FileRecord
from t3a.engine.observer import Look, Observation
from t3a.media import prepare
from t3a.media.box import WHOLE
from t3a.media.identity import fingerprint
from t3a.media.paths import storable, volume_of
from t3a.store.visits import CameraVisits
from tests.models import make_model, picture_of

CLASSES = ("empty", "deer", "person")
CAMERAS = ("gate", "barn")
THUMBNAIL = bytes(3000)
START = datetime(2026, 5, 1)


class Store:
    def __init__(self, runtime):
        self.runtime, self.cameras = runtime, runtime._pipeline.cameras
        self.writer, self.results = self.cameras.committer.writer, self.cameras.committer.writer.results
        self.writer.connection.execute("PRAGMA synchronous = OFF")
        self.rng, self.start, self.second = random.Random(0), START, 0
        self.features = {
            label: [
                runtime._pipeline.featurizer(prepare(picture_of(label, CLASSES, seed=n), (32, 32)).pixels[None])[0]
                for n in range(40)
            ]
            for label in CLASSES
        }
        for camera in CAMERAS:
            runtime.stream(camera, adjuster="t3a")
            self.cameras.open(camera, None, visits={"continuous": True})

    def add(self, camera, label, file=None):
        self.second += 1
        seen = Observation(
            (Look(WHOLE, self.rng.choice(self.features[label])),),
            THUMBNAIL,
            self.start + timedelta(seconds=self.second),
            "given",
        )
        return self.cameras.answer(camera, [seen], 0.0, file)[0].row.id

    def fill(self, visits, length=20):
        """Of nothing and of deer, by turns."""
        for number in range(visits):
            for _ in range(length):
                for camera in CAMERAS:
                    self.add(camera, CLASSES[number % 2])
        self.cameras.commit()

    def read_card(self, count):
        key = self.cameras.add_import(self.writer.folder)
        self.cameras.open("north", "none")
        files = [FileRecord("north", f"{number}.jpg", "1-0", key, START, "exif", "ok") for number in range(count)]
        return [self.add("north", "deer", file) for file in files]

    def trim(self, max_size=None, max_age=None):
        if max_size or max_age:
            self.cameras.committer.retain(max_size, max_age)
        while self.cameras.committer.trim():
            pass
        return self.cameras.committer.retention

    def visits(self):
        return {
            one.id: (one.label, one.frames, one.start, one.end, one.sightings[0].best.id)
            for camera in CAMERAS
            for one in CameraVisits(self.results, camera)
        }

    def untouchable(self):
        return [list(self.results.rows(f"SELECT * FROM {table}")) for table in ("blocks", "corrections", "cameras")]

    def has_media(self, id):
        return self.results.thumbnail(id) is not None and self.results.features(id) is not None


@pytest.fixture
def store(tmp_path):
    model = make_model(tmp_path / "model", CLASSES, tuning=Tuning(max_supports=3))
    with Runtime(model, state=tmp_path / "results", threads=1) as runtime:
        runtime._pipeline.cameras.committer.stop()
        yield Store(runtime)


def test_media_go_first_then_whole_visits_and_a_reviewed_frame_never(store):
    store.fill(50)
    corrected = store.results.frame_at("gate", 45).id
    store.runtime.stream("gate").correct(corrected, "person")
    visits, untouchable = store.visits(), store.untouchable()
    precious = [corrected, *(visit[-1] for visit in visits.values())]
    oldest, *_, newest = (frame.id for frame in store.results.frames("barn") if frame.id not in precious)
    assert len(visits) == 100

    assert store.trim(4_000_000).on_disk() <= 4_000_000
    assert store.results.count() == 2000 and store.visits() == visits
    assert (store.has_media(oldest), store.has_media(newest)) == (False, True) and all(map(store.has_media, precious))

    assert store.trim(1_000_000).on_disk() <= 1_000_000
    left = store.visits()
    assert 10 < len(left) < len(visits) and left.items() <= visits.items() and list(visits)[-1] in left
    assert store.untouchable() == untouchable and store.has_media(corrected)


def test_it_stays_under_the_limit_while_frames_keep_coming(store, caplog):
    store.cameras.committer.retain(1_000_000, None)
    seen = {}
    for _ in range(30):
        store.fill(4, length=5)
        now = store.visits()
        assert all(seen.setdefault(id, visit) == visit for id, visit in now.items())
        assert store.trim().on_disk() <= 1_000_000
    assert 30 < len(now) < len(seen) == 240 and not caplog.text


def test_cards_above_the_size_lose_nothing_and_leave_live_frames_their_share(store, caplog):
    cards, sizes = store.read_card(600), []
    store.cameras.committer.retain(2_000_000, 86400 * 365_00)
    for _ in range(12):
        store.fill(4, length=10)
        sizes.append(store.trim().on_disk())
        assert store.results.count() >= 600 + 80
    assert all(map(store.has_media, cards)) and store.results.count() < 600 + 12 * 80
    assert max(sizes[1:]) < 600 * 4096 + 2_000_000 and caplog.text.count("is never dropped") == 1


def test_it_keeps_within_a_disk_that_is_smaller_than_the_size(store, monkeypatch, caplog):
    usage, disk = shutil.disk_usage(store.writer.folder), 3_000_000

    def taken():
        return sum(path.stat().st_size for path in store.writer.folder.iterdir())

    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=disk - taken()))
    store.trim(4 * 10**9)
    for _ in range(40):
        store.fill(2, length=10)
        assert taken() < disk and store.trim()
    count, disk = store.results.count(), taken()  # another program takes all the rest
    for _ in range(5):
        store.trim()
        disk = taken()
    assert store.results.count() > count / 2 > 400 and caplog.text.count("the disk has room") == 1


@pytest.mark.parametrize("zone", [None, timezone(timedelta(hours=-11))])
def test_frames_above_the_age_go_but_for_cards_and_reviewed_ones(store, zone):
    store.start = datetime.now(zone) - timedelta(hours=3)
    cards = store.read_card(3)
    store.fill(4)
    store.runtime.stream("gate").correct(corrected := store.results.frame_at("gate", 25).id, "person")
    old = store.visits()
    store.second += 9000
    store.fill(2)
    young = store.visits().keys() - old.keys()
    store.trim(max_age=3600)
    assert store.visits().keys() - young == {list(old)[1]} and young < store.visits().keys()
    with_media = {frame.id for frame in store.results.frames() if store.has_media(frame.id)}
    assert with_media >= {corrected, *cards} and len(with_media) == 1 + 3 + 80


@pytest.mark.parametrize("place", ["a drop folder", "an empty mount point", "a share that is away"])
def test_only_files_cleared_out_of_a_drop_folder_are_forgotten(store, tmp_path, place):
    store.fill(2)
    (folder := tmp_path / "files").mkdir()
    volume = str(folder) if place == "a share that is away" else volume_of(folder)
    with store.cameras.committer.writing() as writer, writer.transaction():
        key = writer.files.add_import(str(folder), volume, watched=True)
    there = os.fsdecode(b"th\xe9re.jpg") if sys.platform == "linux" else "there.jpg"
    if place != "an empty mount point":
        (folder / there).touch()
    files = [
        FileRecord("gate", storable(name), fingerprint(0, b""), key, START, "file", "ok")
        for name in (there, "gone.jpg")
    ]
    for record in (None, None, None, *files, None):
        store.add("gate", "deer", record)
    for _ in range(5):
        store.fill(4)
        store.trim(1_000_000)
    store.fill(10)
    store.trim()
    assert not any(store.results.frame(file.frame_id(None)) for file in files)
    assert [store.writer.files.get(file.id) for file in files] == [
        files[0],
        None if place == "a drop folder" else files[1],
    ]


def test_undelivered_messages_go_last_and_are_counted(store):
    store.fill(2)
    with store.cameras.committer.writing() as writer, writer.transaction():
        writer.connection.executemany("INSERT INTO outbox VALUES ('mqtt', ?, ?, 1)", enumerate(["x" * 500] * 3000))
    retention = store.trim(1_000_000)
    keys = [key for (key,) in store.results.rows("SELECT key FROM outbox ORDER BY key")]
    assert keys == list(range(retention.lost_messages, 3000)) and len(keys) > 500
    assert retention.on_disk() <= 1_000_000
