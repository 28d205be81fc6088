import math

import numpy as np
import pytest

from t3a.adjusters.softmax import softmax
from t3a.engine.learning.examples import Examples
from t3a.engine.learning.judging import Comparison, why_worse
from t3a.engine.learning.origin import Origin, Source
from t3a.engine.learning.refit import Refit
from t3a.engine.learning.regression import fit_change
from t3a.engine.learning.reviews import Review


@pytest.mark.parametrize("changing", [2, 4])
def test_the_regression_reaches_the_optimum_that_plain_gradient_descent_does(changing):
    rng = np.random.default_rng(changing)
    rows, logits = rng.normal(size=(30, 5)).astype(np.float32) / 3, rng.normal(size=(30, 4))
    targets, slow = rng.random((30, 4)) ** 4, np.zeros((4, 5))
    for _ in range(1000):
        errors = targets.sum(1, keepdims=True) * softmax(logits + rows @ slow.T) - targets
        slow[:changing] -= 0.1 * (errors.T @ rows + 0.5 * slow)[:changing]
    np.testing.assert_allclose(fit_change(rows, logits, targets, 0.5, changing), slow[:changing], atol=0.01)


def changed(count, won, lost):
    at = np.arange(count)
    return Comparison.of(at >= won, (at < won) | (at >= won + lost))


@pytest.mark.parametrize(
    ("reviews", "source", "cause"),
    [
        (changed(20, 0, 1), None, None),  # within chance
        (changed(20, 0, 4), None, "20.0 points on reviewed"),
        (None, changed(1000, 0, 9), None),
        (None, changed(1000, 0, 30), "3.0 points on source"),
        (changed(100, 4, 0), changed(1000, 0, 30), None),  # the new cameras gain more
        (changed(100, 90, 0), changed(1000, 0, 60), "6.0 points on source"),
    ],
)
def test_what_counts_as_worse(reviews, source, cause):
    found = why_worse(reviews, source)
    assert cause in found if cause else found is None


@pytest.mark.parametrize(("undated", "visits"), [(True, 3), (False, 1)])
def test_undated_stills_are_one_visit_only_while_they_look_alike(undated, visits):
    features = np.repeat(np.eye(3), 4, 0)
    reviews = [Review(f"{at}", "fox", 0, "gate", at, "v", math.nan, undated, row) for at, row in enumerate(features)]
    examples = Examples.of_reviews(reviews, np.zeros(12, int), features)
    np.testing.assert_allclose(np.bincount(examples.row_of, examples.row_shares), np.ones(visits))


def test_unreviewed_frames_keep_a_cameras_background_from_meaning_the_new_species():
    deer, fox, hare, background = np.eye(4, dtype=np.float32) * np.float32([1, 1, 1, 2])
    labels, none, weight = np.arange(40) % 2, np.zeros(40, int), 3 * np.array([deer, fox])
    source = Source(weight[labels] / 3, labels, none, none, none > 0, none - 1, weight[None][:0], weight[:0, :2])
    origin = Origin(("deer", "fox"), weight, np.zeros(2, np.float32), source)
    reviews = [Review(f"{at}", "hare", 0, "gate", at, f"{at}", at, False, hare + background) for at in range(10)]
    examples, shown = Examples.of_reviews(reviews, np.full(10, 2), source.features), np.array([deer, fox, hare])
    for unreviewed, expected in [([], [2, 2, 2]), (list(shown[:2] + background), [0, 1, 2])]:
        weight, bias = Refit(origin, 3, examples, unreviewed)(np.ones(10, bool))
        assert ((shown + background) @ weight.T + bias).argmax(1).tolist() == expected


def test_a_species_that_was_unknown_takes_its_name_and_other_unknown_animals_do_not():
    deer, strange, moose, bear = np.eye(4, dtype=np.float32)
    shown, weight = np.array([deer, strange + moose, strange + bear]), 8 * np.array([deer, strange])
    rows, none = np.arange(60) % 3, np.zeros(60, int)
    source = Source(shown[rows], np.minimum(rows, 1), none, none, none > 0, none - 1, weight[None][:0], weight[:0, :2])
    origin = Origin(("deer", "unknown"), weight, np.zeros(2, np.float32), source)
    reviews = [Review(f"{at}", "moose", 0, "gate", at, f"{at}", at, False, shown[1]) for at in range(4)]
    examples = Examples.of_reviews(reviews, np.full(4, 2), source.features)
    weight, bias = Refit(origin, 3, examples, list(shown))(np.ones(4, bool))
    assert (shown @ weight.T + bias).argmax(1).tolist() == [0, 2, 1]
