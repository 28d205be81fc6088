import numpy as np

from t3a.adjusters.certainty import PRECISION, min_confidence


def test_new_answers_above_the_threshold_have_the_stated_precision():
    rng = np.random.default_rng(0)
    confidences = rng.uniform(0.3, 1, (2, 20_000))
    right = rng.random(confidences.shape) < confidences
    threshold = min_confidence(confidences[0], right[0])
    assert abs(threshold - 0.9) < 0.02
    assert abs(right[1][confidences[1] >= threshold].mean() - PRECISION) < 0.01


def test_a_lucky_few_do_not_set_it_and_a_coin_toss_is_never_sure():
    assert min_confidence(np.full(10, 0.6), np.ones(10, bool)) == PRECISION
    assert min_confidence(np.empty(0), np.empty(0, bool)) == PRECISION
    assert min_confidence(np.linspace(0.2, 1, 500), np.ones(500, bool)) == 0.5
