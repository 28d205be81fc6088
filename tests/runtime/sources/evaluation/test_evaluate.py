from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from t3a.adjusters import T3A, GuardedT3A, Head, Tuning
from t3a.base.errors import InputError
from t3a.data.labelled import Sample
from t3a.data.splits import paper_split
from t3a.sources.evaluation.evaluate import UNKNOWN, choose_frames, class_indices, replay, score_features


def listed(labels, domain="gate", **columns):
    return [
        Sample(Path(f"/{domain}/{at}.jpg"), label, domain, **{name: values[at] for name, values in columns.items()})
        for at, label in enumerate(labels)
    ]


@pytest.fixture
def stream():
    rng = np.random.default_rng(0)
    weight, labels = rng.normal(size=(3, 8)), rng.integers(3, size=70)
    return Head(weight, np.zeros(3)), (weight[labels] + 2 * rng.normal(size=(70, 8))).astype(np.float32), labels


def test_the_paper_protocol_takes_the_in_split_of_the_domains_place_in_sorted_order():
    gate = listed("ab" * 25)
    frames = choose_frames(gate + listed("ab", "barn"), "Gate", protocol="paper", seed=3)
    assert frames == [gate[at] for at in paper_split(50, 3, 1)[0]]


def test_a_stream_keeps_a_listed_order_and_follows_capture_times():
    mixed = listed("aabbaab")
    assert choose_frames(mixed, None) == mixed
    timed = listed("aaabbb", time=[datetime(2024, 5, 1) - timedelta(hours=at) for at in range(6)])
    assert choose_frames(timed, None) == timed[::-1]


def test_a_listing_by_class_is_shuffled_because_its_order_would_give_the_labels_away():
    by_class = listed("a" * 30 + "b" * 30, sequence=[str(at // 3) for at in range(60)])
    frames = choose_frames(by_class, None)
    assert sorted(frames, key=by_class.index) == by_class
    assert len(list(groupby(frame.label for frame in frames))) > 5
    assert len(list(groupby(frame.sequence for frame in frames))) == 20


@pytest.mark.parametrize(("domain", "message"), [(None, "--domain: barn, gate"), ("gaet", "Did you mean 'gate'")])
def test_a_domain_that_cannot_be_told_is_an_error_that_lists_them(domain, message):
    with pytest.raises(InputError, match=message):
        choose_frames(listed("ab") + listed("ab", "barn"), domain)


def test_classes_are_matched_by_name():
    assert class_indices(listed(["Red Fox", "elk", "deer"]), ("deer", "red_fox")).tolist() == [1, UNKNOWN, 0]
    with pytest.raises(InputError, match=r"none of the labels \(elk\)"):
        class_indices(listed(["elk"]), ("deer", "fox"))


def test_frames_of_an_unknown_class_are_streamed_but_not_scored(stream):
    head, features, labels = stream
    labels[:40] = UNKNOWN
    adjuster = T3A(head, max_supports=5)
    logits = np.concatenate([adjuster.step(features[at : at + 32]) for at in (0, 32, 64)])[40:]
    scores = score_features(head, Tuning(5, {"t3a": 1e6}), features, labels, batch=32)["t3a"]
    assert scores.accuracy == np.mean(logits.argmax(1) == labels[40:])
    assert scores.calibration_error == pytest.approx(abs(scores.accuracy - 1 / 3), abs=0.01)
    without = score_features(head, Tuning(5), features[40:], labels[40:], batch=32)["t3a"]
    assert scores.entropy != without.entropy


def test_a_frame_is_scored_before_its_label_is_revealed(stream):
    head, features, labels = stream
    alone = replay(GuardedT3A(head), features, labels)
    taught = replay(GuardedT3A(head), features, labels, correct_every=20)
    np.testing.assert_array_equal(taught[:20], alone[:20])
    assert not np.array_equal(taught[20:], alone[20:])
