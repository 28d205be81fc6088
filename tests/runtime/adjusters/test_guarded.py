"""The guarded adjuster's own promises. The floors on whole streams are CI's accuracy gate."""

import numpy as np
import pytest

from t3a.adjusters import T3A, GuardedT3A, Head, SourceStats, Tuning
from t3a.adjusters.corrections import MAX_CORRECTIONS
from t3a.adjusters.space import unit
from t3a.sources.evaluation.evaluate import replay, score_features
from tests.runtime.adjusters.streams import folds, same_state, synthetic

CAMERAS, DOMAINS = ["synthetic-camera", "camera-trap"], ["synthetic-domains", "pacs-frozen"]


def points(logits, labels):
    """Accuracy and balanced accuracy."""
    right = logits.argmax(1) == labels
    return 100 * np.array([right.mean(), np.mean([right[labels == label].mean() for label in np.unique(labels)])])


def gain(head, features, labels):
    return points(GuardedT3A(head).step(features), labels) - points(head.logits(features), labels)


def short_streams(fold, order):
    """Streams of 150 frames."""
    starts = range(0, min(len(fold.labels) - 149, 450), 130 if order == "as recorded" else 150)
    for start in starts:
        index = np.arange(start, start + 150)
        if order == "class by class":
            index = index[np.argsort((fold.labels[index] + start) % 7, kind="stable")]
        elif order == "skewed":
            odds = 0.5 ** ((fold.labels + start) % 7)
            index = np.random.default_rng(start).choice(len(odds), 150, replace=False, p=odds / odds.sum())
        yield index


def few_rows(fold, counts):
    """A head whose statistics come from 700 source rows at most, and from `counts[label]` rows of some classes."""
    rows = np.random.default_rng(0).permutation(len(fold.source_labels))[:700]
    rows = np.concatenate([rows[fold.source_labels[rows] == label][: counts.get(label)] for label in range(7)])
    stats = SourceStats.fit(fold.source_features[rows], fold.source_labels[rows])
    return Head(fold.head.weight, fold.head.bias, stats, fold.head.empty)


STATISTICS = {
    "five rows in a class": lambda fold: few_rows(fold, {2: 5}),
    "five rows in every class": lambda fold: few_rows(fold, dict.fromkeys(range(7), 5)),
    "classes missing": lambda fold: few_rows(fold, {2: 0, 6: 0}),
    "none": lambda fold: Head(fold.head.weight, fold.head.bias, empty=fold.head.empty),
}


@pytest.mark.parametrize("statistics", STATISTICS)
@pytest.mark.parametrize("name", [*CAMERAS, "synthetic-domains", "pacs-finetuned"])
def test_the_floors_hold_on_short_streams_with_poor_statistics(request, name, statistics):
    heads = [(fold, STATISTICS[statistics](fold)) for fold in folds(request, name)]
    for order in ["as recorded"] if name in CAMERAS else ["shuffled", "class by class", "skewed"]:
        streams = [(head, fold, index) for fold, head in heads for index in short_streams(fold, order)]
        accuracy, balanced = np.mean([gain(head, f.features[at], f.labels[at]) for head, f, at in streams], 0)
        assert accuracy >= (-0.5 if statistics == "none" else 0), order
        # With so few rows the templates are noisy, and no longer make up for what the class mix costs rare classes.
        skewed = {"five rows in every class": -2.5, "none": -1}.get(statistics, -0.5)
        assert balanced >= (skewed if order == "skewed" else -0.5), order


@pytest.mark.parametrize("name", DOMAINS)
def test_it_beats_t3a_on_short_streams_of_wide_features_with_700_source_rows(request, name):
    """Random rectified mixtures widen the features. The head goes on reading the first ones."""
    width = folds(request, name)[0].features.shape[1]
    mixture, scores = np.random.default_rng(0).normal(size=(width, 3 * width)).astype(np.float32) / width**0.5, []
    for fold in folds(request, name)[:2]:
        source, features = (np.c_[rows, (rows @ mixture).clip(0)] for rows in (fold.source_features, fold.features))
        rows = np.random.default_rng(0).permutation(len(source))[:700]
        stats = SourceStats.fit(source[rows], fold.source_labels[rows])
        head = Head(np.pad(fold.head.weight, ((0, 0), (0, 3 * width))), fold.head.bias, stats)
        for index in short_streams(fold, "shuffled"):
            runs = (replay(kind(head), features[index], fold.labels[index]) for kind in (T3A, GuardedT3A))
            scores.append([points(logits, fold.labels[index]) for logits in (head.logits(features[index]), *runs)])
    plain, published, guarded = np.mean(scores, 0)
    assert (guarded >= np.maximum(plain, published)).all()


@pytest.mark.parametrize("name", CAMERAS + DOMAINS)
def test_two_classes_do_not_lose(request, name):
    gains = []
    for fold in folds(request, name):
        pair = np.arange(len(fold.head.bias))[-2:]  # on the camera, an animal and the empty class
        source, seen = np.isin(fold.source_labels, pair), np.flatnonzero(np.isin(fold.labels, pair))[:300]
        stats = SourceStats.fit(fold.source_features[source], fold.source_labels[source] - pair[0])
        head = Head(fold.head.weight[pair], fold.head.bias[pair], stats, None if fold.head.empty is None else 1)
        gains.append(gain(head, fold.features[seen], fold.labels[seen] - pair[0]))
    assert (np.mean(gains, 0) >= [0, -0.5]).all()


@pytest.mark.parametrize("scale", [0.2, 5])
@pytest.mark.parametrize("name", DOMAINS)
def test_it_gains_beside_a_timid_head_and_a_bold_one(request, name, scale):
    fold = folds(request, name)[1]
    head = Head(scale * fold.head.weight, scale * fold.head.bias, fold.head.source)
    assert gain(head, fold.features[:600], fold.labels[:600])[0] > 5


@pytest.mark.parametrize("name", ["synthetic-domains", "pacs-finetuned"])
def test_one_class_alone_is_not_taken_for_a_shift(request, name):
    gains = []
    for fold in folds(request, name):
        gains += [
            gain(fold.head, fold.features[fold.labels == label][:130], np.full(130, label))[0] for label in (1, 4)
        ]
    assert np.mean(gains) > -1


@pytest.mark.parametrize("name", CAMERAS)
def test_a_camera_gains_is_calibrated_and_keeps_its_rare_animals(request, name):
    scores, first_frames = [], []
    for fold in folds(request, name):
        both = score_features(fold.head, Tuning(), fold.features, fold.labels, adjusters=["none", "guarded"])
        taught = score_features(
            fold.head, Tuning(), fold.features, fold.labels, correct_every=20, adjusters=["guarded"]
        )
        scores.append([(one.accuracy, one.calibration_error) for one in (*both.values(), taught["guarded"])])
        first = (fold.labels != np.r_[-1, fold.labels[:-1]]) & (fold.labels != fold.head.empty)
        answers = fold.head.logits(fold.features), GuardedT3A(fold.head).step(fold.features)
        first_frames.append([(logits.argmax(1) == fold.labels)[first].sum() for logits in answers])
    plain, guarded, corrected = 100 * np.mean(scores, 0)
    assert guarded[0] > plain[0] + (2 if name == "camera-trap" else 1)
    assert corrected[0] >= guarded[0] + (0.5 if name == "camera-trap" else 0)
    assert guarded[1] <= plain[1]
    by_the_head, adapted = np.sum(first_frames, 0)
    assert adapted >= by_the_head * (1 if name == "camera-trap" else 0.97)


@pytest.mark.parametrize("name", CAMERAS + DOMAINS)
def test_a_thousand_useless_frames_crowd_nothing_out(request, name):
    fold, rng = folds(request, name)[3], np.random.default_rng(0)
    half, adjuster = min(len(fold.labels) // 2, 500), GuardedT3A(fold.head)
    later, labels = fold.features[half : 2 * half], fold.labels[half : 2 * half]
    adjuster.step(fold.features[:half], ids=np.arange(half))
    state, supports = adjuster.state(), set().union(*adjuster.support_ids())
    usual = points(adjuster.step(later), labels)[0]
    width = fold.features.shape[1]
    fog = rng.exponential(0.1, width) * rng.lognormal(0, 0.3, (1000, width))
    for frames in (fold.features[[half - 1] * 1000], np.zeros((1000, width)), fog):
        adjuster.load_state(state)
        adjuster.step(frames)
        assert len(supports - set().union(*adjuster.support_ids())) <= 1
        assert points(adjuster.step(later), labels)[0] > usual - 1


@pytest.mark.parametrize("name", DOMAINS)
def test_a_moved_camera_beats_the_head_at_once_even_if_nobody_resets_it(request, name):
    _, cartoon, _, sketch = folds(request, name)
    moved, first = GuardedT3A(sketch.head), sketch.features[:500]
    moved.step(cartoon.features[:500])
    answers = moved.step(first), sketch.head.logits(first)
    adapted, plain = (points(logits, sketch.labels[:500])[0] for logits in answers)
    assert adapted > plain


@pytest.mark.parametrize("name", CAMERAS + DOMAINS)
def test_classes_that_a_camera_has_not_met_are_on_equal_terms(request, name):
    gains = []
    for fold in folds(request, name):
        for odd in (0, 1):
            new, adjuster = (fold.labels % 2 == odd) & (fold.labels != fold.head.empty), GuardedT3A(fold.head)
            adjuster.step(fold.features[~new][:150])
            features, labels = fold.features[new][:100], fold.labels[new][:100]
            gains.append(points(adjuster.predict(features), labels) - points(fold.head.logits(features), labels))
    assert np.mean(gains, 0)[0] > -3


def test_a_batch_is_stepped_row_by_row():
    head, features, _ = synthetic(empty=0, burst=4)
    single = GuardedT3A(head)
    np.testing.assert_array_equal(GuardedT3A(head).step(features), [single.step(row[None])[0] for row in features])


def test_a_new_camera_answers_as_the_head_does():
    head, features, _ = synthetic(empty=0)
    adjuster = GuardedT3A(head)
    expected = adjuster.probabilities(head.logits(features))
    np.testing.assert_allclose(adjuster.probabilities(adjuster.predict(features)), expected, atol=1e-6)


@pytest.mark.parametrize("name", DOMAINS)
def test_it_loses_next_to_nothing_where_there_is_no_shift(request, name):
    """The frames are the head's own training rows, so it is as good as it gets."""
    gains = []
    for fold in folds(request, name):
        order = np.random.default_rng(0).permutation(len(fold.source_labels))[:600]
        gains.append(gain(fold.head, fold.source_features[order], fold.source_labels[order])[0])
    assert np.mean(gains) > -0.3


def test_the_head_alone_says_how_likely_empty_is():
    head, features, _ = synthetic(empty=2, burst=5, frames=400)
    adjuster = GuardedT3A(head)
    change = adjuster.probabilities(adjuster.step(features)) - adjuster.probabilities(head.logits(features))
    assert np.abs(change[:, 2]).max() < 1e-5
    assert np.abs(change[:, 0]).max() > 0.1


@pytest.mark.parametrize(
    ("pause", "carried"), [(1, True), (-1, True), (60, True), (61, False), (-3600, False), (np.nan, False)]
)
def test_an_answer_is_carried_over_only_within_a_visit(pause, carried):
    adjuster = GuardedT3A(Head(np.eye(2, 3), np.zeros(2)))
    assert adjuster.step([[12, 9, 30], [10, 10.2, 30]], [1000, 1000 + pause]).argmax(1).tolist() == [0, not carried]


def test_a_long_visit_ends_soon_after_its_frames_show_something_else(request):
    fold = folds(request, "synthetic-camera")[0]
    means = fold.head.source.means
    first, plain, faint = means[0], means[1], 0.35 * means[0] + 0.65 * means[1]
    for then, frames_late in (plain, 0), (faint, 12):
        answers = GuardedT3A(fold.head).step([first] * 500 + [then] * 20, np.arange(520) / 5).argmax(1)
        assert (answers[:500] == 0).all() and (answers[500 + frames_late :] == 1).all()


def test_a_clear_frame_of_another_class_is_not_outvoted_by_the_visit(request):
    fold, rng = folds(request, "synthetic-camera")[0], np.random.default_rng(0)
    first, other = fold.head.source.means[:2]
    frames = [first] * 12 + [other + (other - first) / 4] + 0.2 * rng.normal(size=(13, 96))
    assert GuardedT3A(fold.head).step(frames, np.arange(13.0)).argmax(1).tolist() == [0] * 12 + [1]


def test_empty_frames_do_not_choose_the_species_that_follows_them():
    head = Head(np.eye(3), np.zeros(3), empty=2)
    frames = np.r_[[[3, 0, 30], [3, 1, 20], [4, 0, 16]] * 3, [[5, 5.3, 4]]]
    assert GuardedT3A(head).step(frames, np.arange(10.0)).argmax(1).tolist() == [2] * 9 + [1]


def test_unrelated_frames_a_second_apart_are_not_taken_for_a_visit(request):
    fold = folds(request, "synthetic-domains")[0]
    hurried, slow = (GuardedT3A(fold.head).step(fold.features[:600], pause * np.arange(600.0)) for pause in (1, 1e5))
    assert points(hurried, fold.labels[:600])[0] > points(slow, fold.labels[:600])[0] - 2


def test_the_same_doubtful_picture_again_and_again_does_not_become_certain(request):
    fold = folds(request, "synthetic-camera")[0]
    adjuster, means = GuardedT3A(fold.head), fold.head.source.means
    adjuster.step(fold.features, 3600.0 * np.arange(len(fold.features)))
    logits = adjuster.step([0.52 * means[0] + 0.48 * means[1]] * 30, 1e9 + np.arange(30))
    confidence = adjuster.probabilities(logits).max(1)
    assert confidence[-1] == pytest.approx(confidence[0], abs=0.15)


def test_a_changed_correction_leaves_no_trace_of_the_first():
    head, features, _ = synthetic()
    direct, changed = GuardedT3A(head), GuardedT3A(head)
    direct.correct(5, features[5], 2)
    for frame, label in (4, 0), (5, 1), (5, 2):
        changed.correct(frame, features[frame], label)
    changed.withdraw(4)
    assert same_state(changed.state(), direct.state())


def test_a_correction_overrules_a_sure_head_on_that_scene_alone():
    head, features, _ = synthetic(burst=4)
    adjuster = GuardedT3A(Head(50 * head.weight, 50 * head.bias, head.source))
    before = adjuster.predict(features)
    adjuster.correct(0, features[0], before[0].argmin())
    after = adjuster.predict(np.r_[features[:1] + 0.02, features[4:]]).argmax(1)
    assert after[0] == before[0].argmin()
    assert np.mean(after[1:] == before[4:].argmax(1)) > 0.95


def test_corrections_are_bounded_and_a_rare_class_keeps_its_own():
    head, features, _ = synthetic(frames=MAX_CORRECTIONS + 50)
    adjuster = GuardedT3A(head)
    for at, row in enumerate(features):
        adjuster.correct(at, row, 3 if at == 0 else 1)
    assert sorted(adjuster.state()["correction_ids"]) == [0, *range(51, MAX_CORRECTIONS + 50)]


def test_a_class_of_many_supports_stays_anchored_to_the_source():
    head, _, _ = synthetic()
    adjuster, loaded, source = GuardedT3A(head), GuardedT3A(head), head.space.directions[0]
    astray = unit(head.space.directions[1] - source.dot(head.space.directions[1]) * source)  # at right angles to it
    for frame in range(150):
        adjuster.supports.offer(0, astray, -frame, frame)
    assert adjuster.supports.templates[0].dot(source) == pytest.approx(80 / np.hypot(80, 100), abs=1e-4)
    loaded.supports.restore(adjuster.supports.state())
    np.testing.assert_array_equal(loaded.supports.templates, adjuster.supports.templates)
