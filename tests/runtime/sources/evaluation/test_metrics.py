import math

import numpy as np
import pytest

from t3a.sources.evaluation.metrics import Coverage, calibration_error, score


def test_scores_of_a_case_worked_by_hand():
    probabilities = np.array([[0.9, 0.05, 0.05], [0.9, 0.05, 0.05], [0.2, 0.55, 0.25], [0.2, 0.55, 0.25]])
    scores = score(np.log(probabilities), probabilities, np.array([0, 0, 0, 1]))
    assert scores.accuracy == 0.75
    assert scores.recall == (pytest.approx(2 / 3), 1.0, None)
    assert scores.balanced_accuracy == pytest.approx(5 / 6)
    assert scores.calibration_error == pytest.approx((0.1 + 0.05) / 2)
    assert scores.entropy == pytest.approx(-(probabilities * np.log(probabilities)).sum() / 4)
    by_threshold = {point.min_confidence: point for point in scores.coverage}
    assert by_threshold[0.5] == Coverage(0.5, 1.0, 0.75)
    assert by_threshold[0.9] == Coverage(0.9, 0.5, 1.0)
    assert by_threshold[0.95] == Coverage(0.95, 0.0, None)


def test_entropy_comes_from_the_logits_and_confidence_from_the_probabilities():
    scores = score(np.zeros((1, 2)), np.array([[1.0, 0.0]]), np.array([0]))
    assert (scores.entropy, scores.calibration_error) == (pytest.approx(math.log(2)), 0)


def test_too_much_confidence_does_not_cancel_too_little():
    assert calibration_error(np.array([1.0, 1.0, 0.5, 0.5]), np.array([True, False, True, True])) == 0.5
