"""Adjuster state that the release saved."""

import json

import numpy as np
import pytest

import t3a
from tests.released.conftest import HERE, RELEASED, RELEASES

ABOUT = {
    f"{release}/states/{name}.npz": about
    for release in RELEASES
    for name, about in json.loads((HERE / release / "answers" / "states.json").read_text()).items()
}
GIVEN = dict(np.load(RELEASED / "states" / "inputs.npz"))
ANSWERS = {
    f"{release}/states/{name}.npz": scores
    for release in RELEASES
    for name, scores in np.load(HERE / release / "answers" / "states.npz").items()
}
ROWS, LABELS = GIVEN["rows"], GIVEN["labels"]


def fresh(name):
    about = ABOUT[name]
    known = (t3a.SourceStats.fit(GIVEN["source"], GIVEN["source_labels"]), 0) if about["full"] else ()
    return getattr(t3a, about["kind"])(t3a.Head(GIVEN["weight"], GIVEN["bias"], *known), about["max_supports"])


def loaded(name):
    adjuster = fresh(name)
    adjuster.load(HERE / name)
    return adjuster


def go_on(adjuster):
    return np.concatenate([adjuster.step(row[None]) for row in ROWS[60:]])


@pytest.mark.parametrize("name", ABOUT)
def test_all_that_was_learned_is_there(name):
    adjuster, about = loaded(name), ABOUT[name]
    assert adjuster.support_counts() == about["support_counts"]
    assert adjuster.support_ids() == about["support_ids"]
    assert adjuster.drift() == pytest.approx(about["drift"], rel=1e-4)


@pytest.mark.parametrize("name", ABOUT)
def test_it_goes_on(name):
    scores = go_on(loaded(name))
    if ABOUT[name]["kind"] == "T3A":
        np.testing.assert_allclose(scores, ANSWERS[name], atol=1e-5)
    else:  # its scores may improve
        assert (scores.argmax(1) == LABELS[60:]).sum() >= (ANSWERS[name].argmax(1) == LABELS[60:]).sum() - 2
        assert not np.allclose(scores, go_on(fresh(name)))


@pytest.mark.parametrize("name", ABOUT)
def test_it_loads_as_arrays_and_is_saved_again(name, tmp_path):
    first, second = fresh(name), fresh(name)
    first.load_state(dict(np.load(HERE / name)))
    first.save(tmp_path / "state.npz")
    second.load(tmp_path / "state.npz")
    np.testing.assert_array_equal(go_on(second), go_on(loaded(name)))


@pytest.mark.parametrize("name", [name for name in ABOUT if "guarded" in name and "full" in name])
def test_a_correction_still_counts_and_can_be_withdrawn(name):
    adjuster, taught = loaded(name), (LABELS[31] + 1) % 3
    assert adjuster.predict(ROWS[31:32]).argmax() == taught
    adjuster.withdraw(31)
    assert adjuster.predict(ROWS[31:32]).argmax() == LABELS[31]


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_head_opens(release):
    head = t3a.Head.from_arrays(dict(np.load(HERE / release / "states" / "head.npz")))
    np.testing.assert_array_equal(head.weight, GIVEN["weight"])
    np.testing.assert_array_equal(head.bias, GIVEN["bias"])
    assert head.empty == 0
    adjuster = t3a.GuardedT3A(head, 10)
    adjuster.load(HERE / (name := f"{release}/states/guardedt3a-10-full.npz"))
    assert adjuster.drift() == pytest.approx(ABOUT[name]["drift"], rel=1e-4)
