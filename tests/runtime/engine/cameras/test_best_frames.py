"""Each live visit's best frame is kept at a size that can train a model, and is written once."""

import io
import random
from datetime import timedelta

import numpy as np
import pytest
from PIL import Image

from t3a.engine.cameras.commands import AddReviews
from t3a.engine.cameras.rename_remove import Remove
from t3a.engine.cameras.submitting import submit_alone
from t3a.media import Crop
from t3a.media.visit_picture import kept_of
from t3a.outputs.reviewed import write_reviewed
from t3a.sources.live.feeds.source import Shot
from t3a.store import Results, pictures
from t3a.store.visits import CameraVisits
from tests.models import CLASSES, picture_of
from tests.reviews import review, reviews_of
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
            box.cameras.commit()
    box.cameras.end_visits(["gate"])
    box.cameras.commit()
    with Results.open(tmp_path) as results:
        visits = list(CameraVisits(results, "gate"))
        telling = [one.best for visit in visits for one in visit.sightings]
        assert kept_ids(results) == {frame.id for frame in telling} and len(telling) >= len(visits) > 8
        assert all(pictures.find(results, frame.id) == kept_of(shown[frame.seq], None) for frame in telling)
    box.pipeline.close()
    submit_alone(tmp_path, Remove("gate", None))
    with Results.open(tmp_path) as results:
        assert results.row("SELECT count(*) FROM pictures") == (0,)


def test_a_frame_that_is_reviewed_while_its_visit_goes_on_exports_whole(model, tmp_path):
    box = Box(model, tmp_path / "results")
    show(box, "deer", 0, (720, 1280))
    box.cameras.commit()
    box.cameras.carry_out(AddReviews(reviews_of([(box.take()[0]["best_frame"], "fox")])))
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


def test_a_message_has_its_picture_although_a_better_frame_has_come_and_after_a_crash_a_thumbnail(model, tmp_path):
    box = Box(model, tmp_path)
    shown = [show(box, "deer", second) for second in range(20)]
    box.cameras.end_visits(["gate"])
    box.cameras.commit()
    first, best = (message["best_frame"] for message in box.take())
    assert first != best and box.cameras.picture(first) == kept_of(shown[0], None).jpeg
    box.crash()
    box = Box(model, tmp_path)
    sizes = [Image.open(io.BytesIO(box.cameras.picture(id))).size for id in (first, best)]
    assert sizes == [(160, 120), (320, 240)]
    box.pipeline.close()
