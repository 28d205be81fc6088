import numpy as np

from t3a.adjusters import T3A, Head
from tests.runtime.adjusters.streams import synthetic


def test_of_equally_sure_frames_the_oldest_stay():
    adjuster = T3A(Head(np.eye(2, 3), np.zeros(2)), max_supports=3)
    adjuster.step([[5, 0, 1], [5, 0, 2], [5, 0, 3], [5, 0, 4]], ids=[0, 1, 2, 3])
    assert adjuster.support_ids() == [[0, 1, 2], []]
    adjuster.step([[6, 0, 0]], ids=[4])
    assert adjuster.support_ids() == [[4, 0, 1], []]


def test_keeping_all_is_a_running_sum_that_stores_no_frame():
    head, features, _ = synthetic()
    everything, roomy = T3A(head, max_supports=None), T3A(head, max_supports=1000)
    for row in features:
        np.testing.assert_allclose(everything.step(row[None]), roomy.step(row[None]), atol=1e-5)
    assert everything.support_counts() == roomy.support_counts()
    assert sum(everything.support_counts()) == len(features)
    assert everything.state()["support_rows"].size == 0


def test_a_class_without_supports_scores_zero():
    assert T3A(Head(np.eye(2), [10, 0])).predict([[3, 4]])[0, 1] == 0
