"""Each live event's best frame is kept at a size that can train a model, is written once, and yields to max_size."""

import io
import random
from datetime import timedelta

import numpy as np
import pytest
from PIL import Image

from t3a.engine.cameras import Command
from t3a.engine.cameras.rename_remove import Remove
from t3a.engine.cameras.submitting import submit_alone
from t3a.media import Crop
from t3a.media.visit_picture import kept_of
from t3a.outputs.reviewed import write_reviewed
from t3a.sources.live.feeds.source import Shot
from t3a.store import Results, pictures
from t3a.store.retention import Retention
from t3a.store.visits import CameraVisits
from tests.models import CLASSES, picture_of
from tests.reviews import review
from tests.runtime.engine.cameras.test_announcer import START, Box


def show(box, label, second, size=(240, 320)):
    frame = picture_of(label, size=size, seed=second)
    box.gate.classify(Shot(lambda: frame, time=START + timedelta(seconds=second)))
    return frame


def kept_ids(results):
    return {frame.id for frame in results.frames() if pictures.has(results, frame.id)}


@pytest.mark.parametrize("seed", range(2))
def test_the_best_frames_alone_are_written_each_with_its_own_picture(model, tmp_path, seed):
    rng, box, label, second, shown = random.Random(seed), Box(model, tmp_path), "deer", 0, []
    for _ in range(150):
        label = rng.choice(CLASSES) if rng.random() < 0.3 else label
        second += 30 if rng.random() < 0.03 else 1
        shown.append(show(box, label, second, (48, 64)))
        if rng.random() < 0.3:
            box.cameras.commit(early=rng.random() < 0.5)
    box.cameras.end_visits(["gate"])
    box.cameras.commit()
    with Results.open(tmp_path) as results:
        events = list(CameraVisits(results, "gate"))
        telling = [frame for event in events for frame in event.telling(results.model)]
        assert kept_ids(results) == {frame.id for frame in telling} and len(telling) > len(events) > 10
        assert all(pictures.find(results, frame.id) == kept_of(shown[frame.seq], None) for frame in telling)
    box.pipeline.close()
    submit_alone(tmp_path, Remove("gate", None))
    with Results.open(tmp_path) as results:
        assert results.row("SELECT count(*) FROM pictures") == (0,)


def test_a_frame_that_is_reviewed_while_its_event_goes_on_exports_whole(model, tmp_path):
    box = Box(model, tmp_path / "results")
    show(box, "deer", 0, (720, 1280))
    box.cameras.commit()
    box.cameras.carry_out(Command("correct", corrections=[(box.take()[0]["best_frame"], "fox")]))
    box.crash()
    with Results.open(tmp_path / "results") as results:
        write_reviewed(results, tmp_path / "data")
    assert [Image.open(file).size for file in (tmp_path / "data/gate/fox").iterdir()] == [(1280, 720)]


def test_a_reviewed_visit_exports_its_picture_and_only_the_thumbnails_of_another_label(model, tmp_path):
    box = Box(model, tmp_path / "results")
    for second in range(6):
        show(box, "deer", second)
    box.pipeline.close()
    with Results.latest(tmp_path / "results") as results:
        odd, *ids = sorted((frame.id for frame in results.frames()), key=kept_ids(results).__contains__)
        review(results.folder, [(odd, "fox"), *((id, "deer") for id in ids)])
        assert write_reviewed(results, tmp_path / "data") == 2
    sizes = sorted((file.parent.name, Image.open(file).size) for file in (tmp_path / "data").rglob("*.jpg"))
    assert sizes == [("deer", (320, 240)), ("fox", (160, 120))]
    assert len((tmp_path / "data/labels.csv").read_text().splitlines()) == 3


@pytest.mark.parametrize("encoded", [False, True])
def test_a_large_frame_is_scaled_and_its_crop_with_it(encoded):
    frame = np.full((1080, 1920, 3), 200, np.uint8)
    frame[-108:] = 0
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "JPEG")
    kept = kept_of(file.getvalue() if encoded else frame, Crop.parse("bottom=108"))
    assert Image.open(io.BytesIO(kept.jpeg)).size == (960, 540)
    assert Crop.parse(kept.crop).box(960, 540) == (0, 0, 960, 486)


def test_under_max_size_empty_pictures_go_first_then_the_oldest_and_reviewed_ones_last(model, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "AT_ONCE", 1)
    box = Box(model, tmp_path)
    for event in range(60):
        show(box, CLASSES[event % 2], 60 * event, (480, 640))
    box.cameras.end_visits(["gate"])
    box.cameras.commit()
    with box.cameras._writing() as writer:
        results, ids = writer.results, [frame.id for frame in writer.results.frames()]
        box.cameras.carry_out(Command("correct", corrections=[(ids[0], "fox")]))
        full, left = Retention(writer, 1 << 30).used(), []
        assert kept_ids(results) == set(ids)
        for share in (1.1, 0.6):
            retention = Retention(writer, int(share * full))
            while retention.step():
                pass
            assert retention.used() < share * full and results.count() == 60
            left.append(sorted(map(ids.index, kept_ids(results))))
    box.pipeline.close()
    assert {0, *range(1, 60, 2), 58} <= set(left[0]) and 2 not in left[0]
    assert left[1] == [0, *range(left[1][1], 60, 2)] and left[1][1] % 2 and left[1][1] > 1
