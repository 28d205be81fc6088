import numpy as np
import pytest

from t3a.adjusters import Head
from t3a_export.parity import compare

HEAD = Head(np.eye(2), np.zeros(2))


def judge(count, lost, gained=0, *, labelled=True):
    reference = np.tile(np.float32([1, 0]), (count, 1))
    features, labels = reference.copy(), np.full(count, 0 if labelled else -1)
    features[: lost + gained] = [0, 1]
    labels[:gained] = 1
    return compare(HEAD, features, reference, labels)


@pytest.mark.parametrize(
    ("count", "lost", "gained", "rejected"),
    [
        (600, 0, 0, False),
        (600, 6, 0, False),  # real, but only a point
        (600, 7, 0, True),
        (600, 20, 12, False),  # over a point, but a coin would do that
        (600, 30, 12, True),
        (60, 2, 0, False),  # three points, of a small sample
        (600, 0, 40, False),
        (4, 4, 0, True),  # too few labels to tell, but every answer changed
    ],
)
def test_only_a_clear_loss_is_rejected(count, lost, gained, rejected):
    parity, reason = judge(count, lost, gained)
    assert bool(reason) == rejected
    assert parity.reference_accuracy - parity.accuracy == pytest.approx((lost - gained) / count, abs=1e-5)


@pytest.mark.parametrize(
    ("changed", "reason"), [(5, None), (12, "it changed the labels of 12 of 128 images at export")]
)
def test_without_labels_agreement_decides(changed, reason):
    parity, found = judge(128, changed, labelled=False)
    assert (found, parity.accuracy, parity.agreement) == (reason, None, pytest.approx(1 - changed / 128, abs=1e-5))


def test_features_that_are_not_finite():
    reference = np.ones((3, 2), np.float32)
    assert "not finite" in compare(HEAD, reference * np.inf, reference, np.zeros(3, int))[1]
