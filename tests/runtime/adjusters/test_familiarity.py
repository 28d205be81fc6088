"""A model on cameras that are unlike its source."""

from dataclasses import replace

import numpy as np
import pytest

import t3a
from t3a.adjusters import Head, LeftOut, SourceStats, tune
from t3a.model import Model
from t3a.model.featurizer import Featurizer
from tests.models import make_model, picture_of


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The same model twice: one knows how far its left-out frames lay from the source."""
    folder = tmp_path_factory.mktemp("familiarity")
    model, labels = Model.open(make_model(folder / "first")), np.arange(300) % 3
    pixels = np.stack([picture_of(int(label), size=(32, 32), seed=100 + row) for row, label in enumerate(labels)])
    features, source = Featurizer(model, device="cpu", precision="fp32")(pixels), model.arrays("source.npz")
    turn = LeftOut(model.head, features, labels, np.arange(300) // 100, np.full(300, np.nan))
    columns = source["features"], source["labels"], source["validation"], source["domains"]
    aware = replace(tune(model.head, *columns, left_out=[turn]), min_confidences={"none": 0.5, "guarded": 0.5})
    tunings = {"aware": aware, "plain": replace(aware, max_distance=None)}
    return {name: make_model(folder / name, tuning=tuning) for name, tuning in tunings.items()}


def answers(model, frames, **options):
    with t3a.Runtime(model, device="cpu", precision="fp32") as runtime:
        return [runtime.stream("north", **options).classify(frame) for frame in frames]


@pytest.mark.parametrize("adjuster", ["guarded", "none"])
def test_frames_of_another_kind_keep_their_label_but_are_uncertain_and_the_camera_is_named(models, caplog, adjuster):
    frames = [picture_of("deer", seed=seed) * (np.arange(64) % 6 < 4)[:, None] for seed in range(30)]  # striped
    plain = answers(models["plain"], frames, adjuster=adjuster)
    assert min(one.confidence for one in plain) > 0.9
    assert "unlike" not in caplog.text
    aware = answers(models["aware"], frames, adjuster=adjuster)
    assert [one.label for one in aware] == [one.label for one in plain]
    assert all(one.uncertain and one.confidence <= 2 / 3 for one in aware)
    assert caplog.text.count("many frames of 'north' are unlike") == 1


def test_a_camera_like_the_source_loses_few_answers_and_gets_no_warning(models, caplog):
    found = answers(models["aware"], [picture_of(seed % 3, seed=1000 + seed) for seed in range(300)])
    assert np.mean([one.confidence <= 2 / 3 for one in found]) == pytest.approx(0.03, abs=0.03)
    assert "unlike" not in caplog.text


def test_a_few_left_out_frames_set_no_limit():
    features, labels = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32), np.arange(60) % 2
    head = Head(np.eye(2, 4), np.zeros(2), SourceStats.fit(features, labels))
    turn = LeftOut(head, features, labels, labels, np.full(60, np.nan))
    assert tune(head, features, labels, np.zeros(60, bool), labels, left_out=[turn]).max_distance is None
