import numpy as np
import pytest

torch = pytest.importorskip("torch")

from sklearn.linear_model import LogisticRegression  # noqa: E402

from t3a.progress import silent  # noqa: E402
from t3a_training.frozen_head import UNTUNED_PENALTY, fit_head  # noqa: E402


def clusters(counts, seed):
    random = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    features = 2.2 * np.eye(len(counts), 12)[labels] + random.normal(size=(len(labels), 12)) + 5
    return torch.tensor(features, dtype=torch.float32), torch.tensor(labels)


def test_the_head_is_scikit_learns_weighted_logistic_regression():
    features, labels = clusters((200, 60, 15), 0)
    weights = labels.bincount() ** -0.5
    weight, bias = fit_head(features, labels, torch.zeros(len(labels), dtype=torch.bool), weights, 200, silent)
    scaled = (features - features.mean(0)) / (features - features.mean(0)).std()
    theirs = LogisticRegression(C=1 / UNTUNED_PENALTY, tol=1e-8, max_iter=500)
    theirs.fit(scaled.numpy(), labels.numpy(), (weights[labels] / weights[labels].mean()).numpy())
    np.testing.assert_allclose((features @ weight.T + bias).softmax(1), theirs.predict_proba(scaled.numpy()), atol=2e-3)


def test_balance_rescues_a_rare_class_whatever_the_features_scale():
    features, labels = clusters((1000, 300, 15), 0)
    fresh, truth = clusters((500, 500, 500), 1)
    held_out = torch.arange(len(labels)) % 5 == 0

    def rare_recall(balance, scale=1.0):
        weight, bias = fit_head(features * scale, labels, held_out, labels.bincount() ** -balance, 200, silent)
        return ((fresh * scale @ weight.T + bias).argmax(1)[truth == 2] == 2).float().mean().item()

    assert rare_recall(0.0) + 0.1 < rare_recall(0.5) < rare_recall(1.0)
    assert rare_recall(0.5, 1000.0) == pytest.approx(rare_recall(0.5, 0.001), abs=0.01)
