import numpy as np
import pytest

from t3a.adjusters import GuardedT3A, Head, SourceStats
from t3a.base.errors import FrameError, InputError
from tests.runtime.adjusters.streams import same_state, synthetic


def test_logits_are_the_same_to_the_bit_in_any_batch():
    head, features, _ = synthetic(width=300, classes=10)
    together = head.logits(np.asfortranarray(features))
    np.testing.assert_array_equal(np.concatenate([head.logits(row[None]) for row in features]), together)
    np.testing.assert_allclose(together, features @ head.weight.T + head.bias, atol=1e-5)


def test_logits_that_overflow_are_refused():
    with np.errstate(over="ignore"), pytest.raises(FrameError, match="overflow"):
        Head(np.eye(2) * 1e30, [0, 0]).logits([[1, 0], [1e14, 0]])


@pytest.mark.parametrize("options", [{"empty": 0}, {"stats": False}])
def test_a_head_survives_a_file_without_pickle(tmp_path, options):
    head = synthetic(**options)[0]
    np.savez(tmp_path / "head.npz", **head.to_arrays())
    with np.load(tmp_path / "head.npz", allow_pickle=False) as arrays:
        loaded = Head.from_arrays(arrays)
    assert same_state(loaded.to_arrays(), head.to_arrays())
    assert (loaded.empty, loaded.source is None) == (head.empty, head.source is None)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Head(np.ones((3, 2)), np.ones(2)), r"expected \(classes, features\)"),
        (lambda: Head([[np.nan]], [0]), "NaN"),
        (lambda: Head(np.eye(2), [0, 0], empty=2), "empty is 2"),
        (lambda: Head(np.eye(2), [0, 0], SourceStats.fit(np.eye(3), [0, 1, 1])), "3 features"),
        (lambda: Head(np.eye(2), [0, 0], SourceStats.fit(np.eye(2), [0, 2])), "3 classes"),
        (lambda: SourceStats.fit(np.eye(2), [0]), r"expected \(n, d\) and \(n,\)"),
        (lambda: SourceStats.fit([[np.inf]], [0]), "infinity"),
        (lambda: SourceStats.fit(np.eye(2), ["fox", "deer"]), "class indices"),
        (lambda: SourceStats.fit(np.eye(2), [0, -1]), "class indices"),
    ],
)
def test_arrays_that_do_not_fit_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


@pytest.mark.parametrize("width", [6, 300])
@pytest.mark.parametrize("labels", [[0], [0, 1, 2, 3], [1, 1, 1]])
def test_the_smallest_samples_give_usable_statistics(width, labels):
    head, features, _ = synthetic(width=width)
    for source in (features[: len(labels)], np.zeros((len(labels), width))):
        adjuster = GuardedT3A(Head(head.weight, head.bias, SourceStats.fit(source, labels)))
        assert np.isfinite(adjuster.step(features)).all()
        assert np.isfinite(adjuster.drift())
