import numpy as np

from t3a.adjusters import ADJUSTERS, Head, LeftOut, make_adjuster, tune
from t3a.adjusters.blanks import UNTUNED, blank_threshold, visit_emptiness
from tests.runtime.adjusters.streams import synthetic


def test_a_visit_is_as_empty_as_its_least_empty_frame():
    times = np.array([500, 0, 60, 200, np.nan, np.nan, 501])
    empty = np.array([0.7, 0.9, 0.2, 0.1, 0.3, 0.4, 0.8])
    occupied = np.array([0, 1, 0, 0, 1, 1, 1], bool)
    assert visit_emptiness(empty, occupied, times).tolist() == [0.2, 0.7, 0.3, 0.4]


def test_the_threshold_keeps_its_promise_on_new_visits():
    rng = np.random.default_rng(0)
    lost = [1 - blank_threshold(rng.random(300)) for _ in range(300)]
    assert 0.017 < np.mean(lost) < 0.022


def test_a_few_easy_visits_do_not_earn_a_low_threshold():
    assert blank_threshold(np.zeros(3)) > 0.9
    assert blank_threshold(np.zeros(500)) == 0.5
    assert blank_threshold(np.array([0.999])) > UNTUNED


def test_it_is_derived_from_left_out_domains_alone():
    head, features, labels = synthetic(frames=2400)
    head = Head(head.weight, head.bias, head.source, empty=0)
    known = features[:200], labels[:200], np.arange(200) >= 100, np.zeros(200, int)
    assert tune(head, *known).blank_thresholds == {}
    turn = LeftOut(head, features[:1200], labels[:1200], np.zeros(1200, int), 600.0 * np.arange(1200))
    tuning = tune(head, *known, left_out=[turn])
    for name in ADJUSTERS:
        adjuster = make_adjuster(name, head, tuning)
        logits = np.concatenate([adjuster.step(batch) for batch in np.split(features[1200:], 40)])
        aside = adjuster.probabilities(logits)[:, 0] > tuning.blank_thresholds[name]
        assert aside[labels[1200:] != 0].mean() < 0.03
        assert aside[labels[1200:] == 0].mean() > 4 * aside[labels[1200:] != 0].mean() > 0
