"""A first look that is sure of an empty frame spares the second, from export's choice to the device."""

import shutil

import numpy as np
import pytest

import t3a
from t3a.adjusters import Head, Tuning
from t3a.engine.observer import Observer
from t3a.media.box import WHOLE, Box, Detection
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from t3a.model.looking import Shortcut
from t3a.model.manifest import SHORTCUT
from t3a.model.writing import seal
from t3a_export.shortcut import fit_shortcut
from tests.models import make_model, picture_of, scene_of

HEAD = Head([[-1, 0, -4, 0], [1, 0, 4, 0]], [0, 0], empty=0)
TUNING = Tuning(temperatures={"none": 1.0}, blank_thresholds={"none": 0.9})


def survey(seed, count=900, sight=2.0):
    """The first look sees an animal only so well, and the second clearly."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    features = random.normal(size=(count, 4)) + np.outer(2 * labels - 1, [sight, 0, 4, 0])
    heads = {"turn_weights": np.stack([HEAD.weight] * 3), "turn_biases": np.stack([HEAD.bias] * 3)}
    return {"features": features.astype(np.float32), "labels": labels, "turns": np.arange(count) % 3, **heads}


def test_it_spares_most_empty_frames_of_a_new_camera_and_hardly_an_animal():
    spared = []
    for seed in range(10):
        shortcut, new = fit_shortcut(HEAD, TUNING, survey(seed)), survey(100 + seed)
        applies = np.array([shortcut.applies(row[:2]) for row in new["features"]])
        spared.append([applies[new["labels"] == label].mean() for label in (0, 1)])
        stood_in = np.hstack([new["features"][applies, :2], np.tile(shortcut.second, (applies.sum(), 1))])
        assert not HEAD.logits(stood_in).argmax(1).any()
    empty, animals = np.mean(spared, 0)
    assert empty > 0.7 and animals < 0.005


@pytest.mark.parametrize(
    "source",
    [survey(0, sight=0.2), survey(0, count=300), survey(0) | {"turns": np.arange(900) % 3 // 2 - 1}],
    ids=["a first look that cannot tell", "too few animals", "one camera"],
)
def test_there_is_none_where_nothing_shows_it_to_be_safe(source):
    assert fit_shortcut(HEAD, TUNING, source) is None


def test_there_is_none_without_an_empty_class():
    assert fit_shortcut(Head(HEAD.weight, HEAD.bias), TUNING, survey(0)) is None


def test_on_the_device_only_a_surely_empty_frame_without_boxes_gets_one_look(tmp_path):
    plain = Model.open(make_model(tmp_path / "plain", looks=2))
    empty, deer = picture_of("empty"), scene_of(("deer", Box(0.6, 0.1, 0.25, 0.25)))
    with Featurizer(plain, device="cpu") as featurizer:
        (one, second), (other, _) = (np.split(Observer(plain, featurizer).features(x), 2) for x in (empty, deer))
    between = Shortcut((one - other)[None], np.array([(other - one) @ (one + other) / 2]), second)
    folder = shutil.copytree(plain.folder, tmp_path / "model", ignore=shutil.ignore_patterns("manifest.json"))
    seal(folder, plain.manifest, {SHORTCUT: between._asdict()})

    with Featurizer(model := Model.open(folder), device="cpu") as featurizer:
        looks = []

        def counted(pixels):
            looks.append(len(pixels))
            return featurizer(pixels)

        counted.detector, counted.workers = None, 1
        for frame, boxes, expected in ((empty, None, 1), (deer, None, 2), (empty, [Detection(WHOLE)], 2)):
            looks.clear()
            Observer(model, counted).observe(frame, detections=boxes)
            assert sum(looks) == expected
    with t3a.Runtime(folder) as runtime:
        assert [runtime.stream("gate").classify(frame).label for frame in (empty, deer)] == ["empty", "deer"]
