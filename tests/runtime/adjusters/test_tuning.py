import json
from dataclasses import asdict

import numpy as np
import pytest

from t3a.adjusters import ADJUSTERS, Head, LeftOut, SourceStats, Tuning, make_adjuster, tune
from t3a.adjusters.softmax import softmax
from t3a.adjusters.tuning import fit_temperature
from t3a.base.errors import InputError
from t3a.sources.evaluation.evaluate import score_features
from tests.runtime.adjusters.streams import synthetic


@pytest.mark.parametrize("temperature", [0.3, 4.0])
def test_the_temperature_that_made_the_labels_is_found(temperature):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 5))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(temperature * logits, labels) == pytest.approx(temperature, rel=0.05)


def test_a_small_sample_without_errors_does_not_promise_certainty():
    logits = 3 * np.eye(2)[[0, 1] * 5]
    assert 0.9 < softmax(logits[0] / fit_temperature(logits, np.array([0, 1] * 5))).max() < 0.97


def test_tuning_calibrates_every_adjuster_of_an_overconfident_head():
    head, features, labels = synthetic(frames=1500)
    head = Head(8 * head.weight, 8 * head.bias, SourceStats.fit(features[:900], labels[:900]))
    tuning = tune(head, 3 * features[:900], labels[:900], np.arange(900) >= 300, np.arange(900) % 2)
    assert tuning.calibrated
    assert tuning.max_supports != 1
    assert Tuning(**json.loads(json.dumps(asdict(tuning)))) == tuning
    head = Head(head.weight, head.bias, SourceStats.fit(3 * features[:900], labels[:900]))
    raw = score_features(head, Tuning(tuning.max_supports), 3 * features[900:], labels[900:])
    tuned = score_features(head, tuning, 3 * features[900:], labels[900:])
    for name in ADJUSTERS:
        assert tuned[name].accuracy == raw[name].accuracy
        assert tuned[name].calibration_error < raw[name].calibration_error / 2


def test_left_out_domains_give_honest_confidence_where_known_cameras_do_not():
    head, features, labels = synthetic(frames=1800)
    easy = (features + head.weight[labels])[:600], labels[:600], np.arange(600) >= 300, np.zeros(600, int)
    turn = LeftOut(head, features[600:1200], labels[600:1200], np.arange(600) // 300, np.full(600, np.nan))
    known, unseen = (
        score_features(head, tuning, features[1200:], labels[1200:])
        for tuning in (tune(head, *easy), tune(head, *easy, left_out=[turn]))
    )
    for name in ADJUSTERS:
        assert unseen[name].calibration_error < min(0.06, known[name].calibration_error)
    assert known["none"].calibration_error > 2 * unseen["none"].calibration_error
    alone = tune(head, *easy[:2], np.zeros(600, bool), easy[3], left_out=[turn])
    assert alone.temperatures["guarded"] == tune(head, *easy, left_out=[turn]).temperatures["guarded"]
    assert alone.calibrated and alone.max_supports != 1


def test_without_validation_rows_the_model_is_uncalibrated():
    head, features, labels = synthetic()
    assert tune(head, features, labels, np.zeros(160, bool), np.zeros(160, int)) == Tuning.unlabelled()


def test_make_adjuster_takes_m_from_the_tuning_the_budget_or_the_caller():
    head = synthetic()[0]
    assert make_adjuster("t3a", head, Tuning(5)).max_supports == 5
    assert make_adjuster("t3a", head, Tuning(None), budget=1).max_supports is None
    assert make_adjuster("t3a", head, Tuning(5), max_supports=None).max_supports is None
    assert make_adjuster("guarded", head, Tuning(1)).max_supports == 100
    assert make_adjuster("guarded", head, Tuning(), budget=1).max_supports == 1
    assert make_adjuster("guarded", Head(np.ones((1000, 2)), np.zeros(1000)), Tuning()).max_supports == 4
    with pytest.raises(InputError, match="'tent'; expected one of none, t3a, guarded"):
        make_adjuster("tent", head, Tuning())
