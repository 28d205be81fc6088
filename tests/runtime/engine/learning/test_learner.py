import shutil

import numpy as np
import pytest

import t3a
from t3a.base.errors import InputError
from t3a.engine.learning import learn
from t3a.model import Model
from tests.models import make_model
from tests.runtime.engine.learning.conftest import answers, truthful, without_source


@pytest.fixture
def old(model):
    return Model.open(model)


def assert_same_head(one, other):
    assert one.classes == other.classes
    np.testing.assert_allclose(one.head.weight, other.head.weight, atol=0.01 * np.abs(one.head.weight).max())


def correct(model, folder, ids, label):
    with t3a.Runtime(model.folder, state=folder) as runtime:
        for id in ids:
            runtime.stream("gate").correct(id, label, new_species=True)


def test_a_new_species_becomes_a_class_of_the_same_featurizer(old, record, tmp_path):
    record(old, tmp_path / "a", [*truthful("hare", "deer", each=3), ("hare", "Hare", 2)])
    record(old, tmp_path / "b", truthful("hare", "fox", each=4), camera="ridge")
    outcome = learn(old, [tmp_path / "a", tmp_path / "b"], tmp_path / "new")
    new = outcome.model
    assert new.classes == ("empty", "deer", "fox", "hare")
    assert answers(new, *new.classes) == [{name} for name in new.classes]
    assert (outcome.frames, outcome.visits, outcome.examples["hare"]) == (16, 15, 8)
    assert (outcome.on_reviews.old, outcome.on_reviews.new) == (7 / 15, 1)
    assert (outcome.on_source.count, outcome.on_source.old, outcome.on_source.new) == (12, 1, 1)
    assert new.featurizer_id == old.featurizer_id and new.shares_featurizer(old.id, None)
    assert new.head.source.counts.tolist() == [20, 23, 24, 8] and new.head.empty == 0
    assert new.tuning.calibrated and set(new.tuning.blank_thresholds) == set(new.tuning.temperatures) != set()
    new.verify()


def test_a_visit_of_56_frames_is_one_example(old, record, tmp_path):
    ids = record(old, tmp_path / "long", [("hare", "deer", 56), *truthful("fox")])
    shutil.copytree(tmp_path / "long", tmp_path / "short")
    correct(old, tmp_path / "short", ids[1:56], None)
    long, short = (learn(old, [tmp_path / name], tmp_path / f"{name}-model") for name in ("long", "short"))
    assert (long.frames, short.frames, long.visits, long.on_reviews.count) == (60, 5, 5, 5)
    assert_same_head(long.model, short.model)
    np.testing.assert_allclose(long.model.head.source.means, short.model.head.source.means)


def test_the_comparison_is_on_visits_that_the_fit_did_not_see(old, record, tmp_path):
    record(old, tmp_path / "results", [("hare", "hare", 20), *truthful("fox")])
    outcome = learn(old, [tmp_path / "results"], tmp_path / "new")
    assert outcome.by_class["hare"].new == 0 and "hare" in answers(outcome.model, "hare")[0]


def test_month_after_month_no_review_counts_twice_or_is_forgotten(old, record, tmp_path):
    may, june = tmp_path / "may", tmp_path / "june"
    record(old, may, truthful("hare", "deer", each=6))
    first = learn(old, [may], tmp_path / "first").model
    again = learn(first, [may, may, shutil.copytree(may, tmp_path / "backup")], tmp_path / "again")
    assert (again.visits, again.new_visits, again.on_reviews, again.on_source.gain) == (12, 0, None, 0)
    assert_same_head(again.model, first)

    record(old, june, truthful("lynx", "fox", each=6))
    second = learn(again.model, [june], tmp_path / "second")
    assert (second.visits, second.new_visits, second.on_reviews.count) == (24, 12, 12)
    assert_same_head(second.model, learn(old, [may, june], tmp_path / "at-once").model)
    assert answers(second.model, "hare", "lynx") == [{"hare"}, {"lynx"}]


def test_a_review_that_is_changed_or_withdrawn_is_unlearned(old, record, tmp_path):
    results = tmp_path / "results"
    ids = record(old, results, [("hare", "hair", 1)] * 6 + truthful("fox"))
    first = learn(old, [results], tmp_path / "first").model
    correct(old, results, ids[:5], "hare")
    correct(old, results, ids[5:6], None)
    second = learn(first, [results], tmp_path / "second")
    assert (first.classes[3:], second.classes[3:], second.visits) == (("hair",), ("hare",), 9)
    assert_same_head(second.model, learn(old, [results], tmp_path / "afresh").model)


def test_wrong_reviews_write_no_model_unless_forced(old, record, tmp_path):
    record(old, tmp_path / "results", [("deer", "fox", 1), ("fox", "deer", 1)] * 20)
    outcome = learn(old, [tmp_path / "results"], tmp_path / "new")
    assert outcome.model is None and "source validation" in outcome.worse and not (tmp_path / "new").exists()
    assert answers(learn(old, [tmp_path / "results"], tmp_path / "new", force=True).model, "deer") == [{"fox"}]


def test_without_a_source_sample_classes_without_reviews_keep_their_answers(record, tmp_path, caplog):
    old = without_source(make_model(tmp_path / "old"))
    record(old, tmp_path / "results", truthful("hare", each=10))
    learn(old, [tmp_path / "results"], tmp_path / "new")
    assert "No frame shows what the 3 classes without a review look like" in caplog.text
    record(old, tmp_path / "results", [(name, None, 1) for name in (*old.classes, "hare")] * 3)
    new = learn(old, [tmp_path / "results"], tmp_path / "new").model
    assert answers(new, *new.classes) == [{"empty"}, {"deer"}, {"fox"}, {"hare"}]
    np.testing.assert_array_equal(new.head.weight[:3], old.head.weight)


@pytest.mark.parametrize("source", [True, False])
def test_only_the_reviewed_classes_are_kept_on_request(record, tmp_path, source):
    old = (Model.open if source else without_source)(make_model(tmp_path / "old"))
    record(old, tmp_path / "results", [*truthful("fox", "hare"), *[("stoat", "blank", 1)] * 4])
    new = learn(old, [tmp_path / "results"], tmp_path / "new", only_reviewed=True).model
    assert (new.classes, new.roles, new.head.empty) == (("fox", "blank", "hare"), {"blank": "empty"}, 1)
    assert answers(new, "fox", "stoat", "hare") == [{name} for name in new.classes]
    assert_same_head(learn(new, [tmp_path / "results"], tmp_path / "again").model, new)


def test_reviews_of_another_featurizer_are_counted_and_left_out(old, record, tmp_path):
    record(old, tmp_path / "own", truthful("fox"))
    record(make_model(tmp_path / "other", seed=1), tmp_path / "foreign", truthful("hare", each=3))
    outcome = learn(old, [tmp_path / "own", tmp_path / "foreign"], tmp_path / "new")
    assert (outcome.classes, outcome.frames, list(outcome.unusable.values())) == (old.classes, 4, [3])
    with pytest.raises(InputError, match=r"3 because their features are another.*t3a upgrade"):
        learn(old, [tmp_path / "foreign"], tmp_path / "new")


def test_what_is_refused(old, record, tmp_path):
    record(old, results := tmp_path / "results", [("fox", None, 1)])
    with pytest.raises(InputError, match="no reviewed frame"):
        learn(old, [results], tmp_path / "new")
    record(old, results, truthful("fox", each=1))
    with pytest.raises(InputError, match="needs two classes"):
        learn(old, [results], tmp_path / "new", only_reviewed=True)
    with pytest.raises(InputError, match="model to learn from"):
        learn(old, [results], old.folder)
    with pytest.raises(InputError, match="not part of a model"):
        learn(old, [results], results)
    assert [path.name for path in tmp_path.iterdir()] == ["results"]
