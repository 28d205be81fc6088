from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from sklearn.linear_model import LogisticRegression  # noqa: E402

from t3a.data.samples import Sample  # noqa: E402
from t3a_training.frozen_head import Examples, Regression, choose_penalty  # noqa: E402
from t3a_training.left_out import Turns, plan_turns  # noqa: E402
from t3a_training.sources import Sources  # noqa: E402


def examples_of(features, labels):
    count = len(labels)
    return Examples(torch.tensor(features).float(), torch.arange(count), torch.tensor(labels), torch.ones(count))


def clusters(counts, seed, scale=1.0):
    labels = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).normal(size=(len(labels), 12))
    return examples_of(scale * (2.2 * np.eye(len(counts), 12)[labels] + noise + 5), labels)


def fit(examples, balance, penalty=10.0):
    return Regression(examples, torch.ones(len(examples.labels), dtype=torch.bool), balance).fit(penalty)


def test_the_head_is_scikit_learns_weighted_logistic_regression():
    examples = clusters((200, 60, 15), 0)
    features, labels = examples.features, examples.labels
    weights, (weight, bias) = labels.bincount() ** -0.5, fit(examples, 0.5)
    scaled = (features - features.mean(0)) / (features - features.mean(0)).std()
    theirs = LogisticRegression(C=0.1, tol=1e-8, max_iter=500)
    theirs.fit(scaled.numpy(), labels.numpy(), (weights[labels] / weights[labels].mean()).numpy())
    np.testing.assert_allclose((features @ weight.T + bias).softmax(1), theirs.predict_proba(scaled.numpy()), atol=2e-3)


def test_balance_rescues_a_rare_class_whatever_the_features_scale():
    def rare_recall(balance, scale=1.0):
        weight, bias = fit(clusters((1000, 300, 15), 0, scale), balance)
        return ((clusters((0, 0, 500), 1, scale).features @ weight.T + bias).argmax(1) == 2).float().mean().item()

    assert rare_recall(0.0) + 0.1 < rare_recall(0.5) < rare_recall(1.0)
    assert rare_recall(0.5, 1000.0) == pytest.approx(rare_recall(0.5, 0.001), abs=0.01)


def test_a_class_gains_no_weight_by_having_boxes():
    plain = examples_of(np.zeros((30, 2)), np.arange(30) // 20)
    images = torch.cat([plain.images, torch.arange(20, 30)])
    boxed = replace(plain, features=torch.zeros(40, 2), images=images, say=torch.tensor([1.0] * 30 + [3.0] * 10))
    np.testing.assert_allclose(fit(boxed, 0.0)[1].softmax(0), [2 / 3, 1 / 3], atol=1e-3)


def test_left_out_cameras_choose_a_stronger_penalty_than_their_own_frames_do():
    """Within a camera, each class has a quirk that tells it perfectly, and that means nothing on another."""
    random = np.random.default_rng(0)
    cameras, labels = np.arange(800) // 100, np.arange(800) % 2
    features = random.normal(size=(800, 40)) * 0.3 + random.normal(size=(8, 2, 40))[cameras, labels] * 0.3
    features[:, 0] = 3 * (2 * labels - 1) + 3 * random.normal(size=800)
    everything, examples = np.ones(800, bool), examples_of(features, labels)
    honest = choose_penalty(examples, Turns(cameras % 4, everything, True), 0.5)
    flattered = choose_penalty(examples, Turns(np.arange(800) // 2 % 4, everything, False), 0.5)
    assert honest.penalty > 10 * flattered.penalty
    assert 0.78 < honest.accuracy < 0.9 < flattered.accuracy


def turns_of(*domains, by_domain=True):
    samples = [Sample(Path("x"), label, str(at)) for at, labels in enumerate(domains) for label in labels]
    return plan_turns(Sources(tuple(samples), tuple(at == 0 for at in range(len(samples)))), by_domain=by_domain)


def test_many_domains_are_left_out_whole_in_four_even_groups():
    turns = turns_of("abababab", *["ab"] * 12)
    assert (np.bincount(turns.of).tolist(), set(turns.of[:8])) == ([8] * 4, {0})
    assert (turns.of[::2] == turns.of[1::2]).all()


def test_a_class_that_only_the_left_out_domain_has_is_not_scored():
    assert turns_of("aabc", "ab").scored.tolist() == [True, True, True, False, True, True]


@pytest.mark.parametrize(("domains", "by_domain"), [(["abab"], True), (["aa", "bb"], True), (["ab", "ab"], False)])
def test_validation_images_serve_where_domains_cannot(domains, by_domain):
    turns = turns_of(*domains, by_domain=by_domain)
    assert (turns.of.tolist(), turns.by_domain) == ([0, -1, -1, -1], False)
