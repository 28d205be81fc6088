import numpy as np
import pytest

from t3a.adjusters import T3A, GuardedT3A, Head, PlainHead, SourceStats
from t3a.adjusters.carrying import carry

ORDER = [2, 0, 3, 1]  # the old class at each place of the new head
PLACES = np.argsort(ORDER).tolist()


@pytest.fixture(scope="module")
def world():
    """A head, the same with its classes in another order, and the frames of a shifted camera."""
    rng = np.random.default_rng(0)
    means, labels = rng.normal(size=(4, 24)), rng.integers(0, 4, 400)
    source, frames = (means[labels] + shift + rng.normal(0, 1.5, (400, 24)) for shift in (0, rng.normal(size=24)))
    bias = -(means**2).sum(1) / 2
    old = Head(means, bias, SourceStats.fit(source, labels))
    return old, Head(means[ORDER], bias[ORDER], SourceStats.fit(source, np.take(PLACES, labels))), frames


@pytest.mark.parametrize("stored", [0, 150, 300])
@pytest.mark.parametrize(("kind", "limit"), [(GuardedT3A, 100), (T3A, 10), (T3A, None), (PlainHead, 100)])
def test_another_order_of_the_classes_changes_little(world, kind, limit, stored):
    head, other, frames = world
    old, new, fresh = kind(head, limit), kind(other, limit), kind(head, limit)
    old.step(frames[:300], ids=np.arange(300))
    for id in (3, 299):
        old.correct(id, frames[id], 1)
    carry(old, new, PLACES, lambda ids: {id: (frames[id], np.nan) for id in ids if 0 <= id < stored})
    new.load_state(new.state())
    wanted = old.probabilities(old.predict(frames[299:]))
    error = np.abs(new.probabilities(new.predict(frames[299:]))[:, PLACES] - wanted).mean()
    assert error <= 1e-6 + 0.25 * np.abs(fresh.probabilities(fresh.predict(frames[299:])) - wanted).mean()
    assert sum(new.support_counts()) == pytest.approx(sum(old.support_counts()), abs=3)
    assert new.drift() == pytest.approx(old.drift(), rel=0.3)


@pytest.mark.parametrize("kind", [GuardedT3A, T3A])
def test_a_dropped_class_takes_its_supports_along_and_a_lower_limit_holds(world, kind):
    head, _, frames = world
    old, new = kind(head, 20), kind(Head(head.weight[1:], head.bias[1:]), 5)
    old.step(frames, ids=np.arange(400))
    old.correct(0, frames[0], 0)
    carry(old, new, [None, 0, 1, 2])
    for kept, before in zip(new.support_ids(), old.support_ids()[1:], strict=True):
        assert 4 <= len(kept) <= 5 and kept == before[: len(kept)]
    assert not len(new.state().get("correction_ids", ()))
