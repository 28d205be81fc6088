"""What holds for every adjuster, on every kind of head. There are no exemptions."""

import inspect
import sys

import numpy as np
import pytest

from t3a.adjusters import ADJUSTERS, Head, Tuning, make_adjuster
from t3a.adjusters.base import all_or_nothing, step_from_output
from t3a.adjusters.head import head_output
from t3a.base.errors import FrameError, InputError
from tests.runtime.adjusters.streams import same_state, synthetic

HEADS = {
    "plain": {},
    "bursts": {"empty": 0, "burst": 8},
    "no statistics": {"stats": False, "width": 300},
    "two classes": {"classes": 2, "empty": 1, "burst": 3},
}


@pytest.fixture(params=ADJUSTERS)
def kind(request):
    return ADJUSTERS[request.param]


@pytest.fixture(scope="module", params=HEADS)
def stream(request):
    return synthetic(**HEADS[request.param])


def one_by_one(adjuster, features, start=0):
    steps = (adjuster.step(row[None], [float(at)], ids=[at]) for at, row in enumerate(features, start))
    return np.concatenate(list(steps))


def test_answers_are_finite_and_probabilities_follow_them(kind, stream):
    head, features, _ = stream
    given = features.copy()
    sharp, soft = kind(head), kind(head, temperature=3.0)
    logits = sharp.step(given)
    assert (logits.shape, logits.dtype) == ((len(features), len(head.bias)), np.float32)
    assert np.isfinite(logits).all()
    np.testing.assert_array_equal(given, features)
    np.testing.assert_array_equal(soft.step(features), logits)
    probabilities = soft.probabilities(logits)
    np.testing.assert_allclose(probabilities.sum(1), 1, atol=1e-6)
    np.testing.assert_array_equal(probabilities.argmax(1), logits.argmax(1))
    assert (probabilities.max(1) < sharp.probabilities(logits).max(1)).all()


def test_predicting_learns_nothing_and_does_not_depend_on_the_batch(kind, stream):
    head, features, _ = stream
    adjuster = kind(head)
    adjuster.step(features[:100])
    before, together = adjuster.state(), adjuster.predict(features[100:])
    np.testing.assert_array_equal(np.concatenate([adjuster.predict(row[None]) for row in features[100:]]), together)
    assert same_state(adjuster.state(), before)


def test_the_runtimes_step_is_the_public_one_to_the_last_bit(kind, stream):
    head, features, _ = stream
    public, own = kind(head, 10), kind(head, 10)
    with all_or_nothing(own):
        answers = [step_from_output(own, row, head_output(head, row), float(at), at) for at, row in enumerate(features)]
    np.testing.assert_array_equal(answers, one_by_one(public, features))
    assert same_state(own.state(), public.state())


def test_what_is_learned_does_not_depend_on_the_batch(kind, stream):
    head, features, _ = stream
    single, batched = kind(head, 5), kind(head, 5)
    one_by_one(single, features)
    for ids in np.split(np.arange(len(features)), [0, 1, 33, 100]):
        batched.step(features[ids], ids.astype(float), ids=ids)
    assert same_state(single.state(), batched.state())


def test_cameras_that_share_a_head_do_not_interfere(kind, stream):
    head, features, _ = stream
    alone, gate, barn = one_by_one(kind(head), features), kind(head), kind(head)
    for at, row in enumerate(features):
        barn.step(-row[None])
        barn.correct(at, row, 0)
        np.testing.assert_array_equal(one_by_one(gate, row[None], at)[0], alone[at])


@pytest.mark.parametrize("max_supports", [3, None])
@pytest.mark.parametrize("cut", [0, 1, 90])
def test_saving_and_loading_mid_stream_changes_no_bit(kind, stream, tmp_path, max_supports, cut):
    head, features, labels = stream
    whole, resumed = kind(head, max_supports), kind(Head.from_arrays(head.to_arrays()), max_supports)
    whole.step(features[:cut], np.arange(cut), ids=np.arange(cut))
    for at in range(1, cut, 30):
        whole.correct(at, features[at], labels[at])
    whole.save(tmp_path / "state")
    resumed.step(features[::-1])
    resumed.load(tmp_path / "state")
    np.testing.assert_array_equal(one_by_one(resumed, features[cut:], cut), one_by_one(whole, features[cut:], cut))
    assert same_state(resumed.state(), whole.state())
    assert resumed.support_ids() == whole.support_ids()


def test_a_state_is_a_copy_both_ways(kind, stream):
    head, features, _ = stream
    adjuster = kind(head, 5)
    adjuster.step(features[:50])
    state = adjuster.state()
    kept = {name: array.copy() for name, array in state.items()}
    adjuster.step(features)
    adjuster.load_state(state)
    adjuster.step(features)
    assert same_state(state, kept)


def test_bad_input_is_refused_and_changes_nothing(kind, stream):
    head, features, _ = stream
    adjuster, good = kind(head), features[:3]
    adjuster.step(features[:40])
    before = adjuster.state()
    last = np.arange(3)[:, None] == 2
    for arguments, message in [
        ((np.where(last, np.nan, good),), "hold nan"),
        ((np.where(last, -np.inf, good),), "hold inf"),
        ((good.astype(np.float64) * 1e60,), "ordinary size"),
        ((good[0],), r"features\[None\]"),
        ((good[:, 1:],), "have shape"),
        (([[1.0], [1.0, 2.0]],), "unequal length"),
        ((good.astype(str),), "real numbers"),
        ((good, [1.0]), "one for each row"),
        ((good, ["noon"] * 3), "times are"),
    ]:
        for call in (adjuster.step, adjuster.predict):
            with pytest.raises(FrameError, match=message):
                call(*arguments)
    with pytest.raises(FrameError, match="ids are"):
        adjuster.step(good, ids=[0.5, 1, 2])
    with pytest.raises(InputError, match="label is -1"):
        adjuster.correct(0, good[0], -1)
    assert same_state(adjuster.state(), before)


def test_odd_but_usable_input_gives_finite_answers(kind, stream):
    head, features, _ = stream
    adjuster = kind(head)
    adjuster.correct(0, 0 * features[0], 1)
    for rows in (0 * features[:30], features[:30] * 1e12, features[:30] * 1e-30, features[:30].astype(int).tolist()):
        times = np.resize([5.0, np.nan, -1e9, np.inf, np.inf], 30)
        assert np.isfinite(adjuster.probabilities(adjuster.step(rows, times))).all()
    assert np.isfinite(adjuster.step(features.astype(np.float16))).all()
    assert np.isfinite(adjuster.drift())
    kind(head).load_state(adjuster.state())


def test_a_single_class_is_always_the_answer(kind):
    adjuster = kind(Head(np.ones((1, 4)), [0.0], empty=0))
    adjuster.correct(0, np.ones(4), 0)
    logits = adjuster.step(np.random.default_rng(0).normal(size=(30, 4)))
    np.testing.assert_array_equal(adjuster.probabilities(logits), 1)


def test_a_state_that_does_not_fit_is_refused_by_name(kind, stream, tmp_path):
    head, features, _ = stream
    adjuster = kind(head, 5)
    adjuster.step(features[:60])
    state = adjuster.state()
    other = next(one for one in ADJUSTERS.values() if one is not kind)
    refused = [
        (state | {"version": np.array(9)}, "version 9"),
        (other(head, 5).state(), f"the {other.name!r} adjuster"),
        (kind(head, 6).state(), "max_supports=6"),
        *(({key: value for key, value in state.items() if key != name}, "damaged") for name in state),
        *((state | {name: array[1:]}, None) for name, array in state.items() if array.ndim and len(array)),
    ]
    for arrays, message in refused:
        with pytest.raises(InputError, match=message):
            adjuster.load_state(arrays)
    adjuster.save(tmp_path / "state")
    (tmp_path / "state").write_bytes((tmp_path / "state").read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged"):
        adjuster.load(tmp_path / "state")
    assert same_state(adjuster.state(), state)


def damaged_copies(state):
    """Yield (name, array): each array of a state, spoiled in every way that leaves it impossible."""
    for name, array in state.items():
        yield name, array.astype(np.float16)
        yield name, array[None]
        if array.dtype.kind == "f":
            values = [] if name.endswith("time") else [np.nan, -np.inf]
            values += [7e3] if name.endswith(("rows", "sums", "directions", "errors")) else []
        else:
            values = [] if name.endswith(("ids", "adjuster", "shape")) else [-3]
            values += [10**6] if name.endswith(("labels", "counts", "arrivals")) else []
        for value in values if array.size else []:
            spoiled = array.copy()
            spoiled.flat[-1] = value
            yield name, spoiled
    if len(state.get("support_rows", ())):
        yield "support_rows", state["support_rows"] * (np.arange(len(state["support_rows"])) != 2)[:, None]
        yield "support_labels", (state["support_labels"] + (state["support_arrivals"] % 2)) % len(state["support_sums"])
        yield "support_arrivals", 0 * state["support_arrivals"]


@pytest.mark.parametrize("max_supports", [5, None])
def test_a_state_that_cannot_be_right_is_refused_and_the_damage_named(kind, stream, max_supports):
    head, features, labels = stream
    adjuster = kind(head, max_supports)
    adjuster.step(features[:60], np.arange(60.0), ids=np.arange(60))
    adjuster.correct(3, features[3], labels[3])
    state = adjuster.state()
    adjuster.step(features[60:70])
    before = adjuster.state()
    for name, array in damaged_copies(state):
        with pytest.raises(InputError, match=f"damaged: .*{name}"):
            adjuster.load_state(state | {name: array})
    assert same_state(adjuster.state(), before)


@pytest.mark.parametrize("max_supports", [3, None])
def test_a_step_that_is_interrupted_anywhere_changes_nothing(kind, max_supports):
    head, features, _ = synthetic(empty=0, burst=2)
    adjuster, untouched = kind(head, max_supports), kind(head, max_supports)
    for one in adjuster, untouched:
        one.step(features[:14])
    calls, left = 0, 0

    def interrupt(frame, event, _):
        nonlocal left
        if event == "call" and frame.f_code.co_name != "__exit__" and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            left -= 1
            if not left:
                raise KeyboardInterrupt

    while True:
        left = calls = calls + 3
        sys.setprofile(interrupt)
        try:
            answers = adjuster.step(features[14:24])
            break
        except KeyboardInterrupt:
            assert same_state(adjuster.state(), untouched.state())
        finally:
            sys.setprofile(None)
    assert calls > 9
    np.testing.assert_array_equal(answers, untouched.step(features[14:24]))
    np.testing.assert_array_equal(adjuster.step(features), untouched.step(features))


def test_memory_stops_growing_and_a_step_rewrites_few_rows(kind):
    head, features, _ = synthetic(frames=600)
    adjuster = kind(head, 10)
    young = sum(array.nbytes for array in kind(head).state().values())
    adjuster.step(features[:300])
    before = adjuster.state()
    for row in features[300:]:
        adjuster.step(row[None])
        after = adjuster.state()
        assert {name: array.shape for name, array in after.items()} == {k: v.shape for k, v in before.items()}
        assert all((after[name] != before[name]).any(1).sum() <= 1 for name in after if after[name].ndim == 2)
        before = after
    assert young < 4096


def test_supports_are_named_by_their_frames_and_fit_a_budget(kind):
    head, features, _ = synthetic()
    adjuster = make_adjuster(kind.name, head, Tuning(), budget=7 * head.weight.nbytes)
    assert adjuster.support_counts() == [0] * 4
    adjuster.step(features, ids=1000 + np.arange(len(features)))
    ids = [frame for frames in adjuster.support_ids() for frame in frames]
    assert [len(frames) for frames in adjuster.support_ids()] == adjuster.support_counts()
    assert len(set(ids)) == len(ids) and set(ids) <= set(range(1000, 1160))
    assert max(adjuster.support_counts()) == (0 if kind.name == "none" else 7)


def test_a_correction_teaches_only_a_teachable_adjuster_and_can_be_withdrawn(kind, stream):
    head, features, _ = stream
    adjuster = kind(head)
    adjuster.step(features)
    before, state = adjuster.predict(features), adjuster.state()
    least_likely = int(before[7].argmin())
    adjuster.correct(7, features[7], least_likely)
    assert (adjuster.predict(features)[7].argmax() == least_likely) == adjuster.teachable
    adjuster.withdraw(7)
    adjuster.withdraw(8)
    assert same_state(adjuster.state(), state)


@pytest.mark.parametrize("distance", [0, 0.2])
def test_drift_is_the_distance_from_the_source_in_class_radii(kind, distance):
    head = synthetic()[0]
    adjuster, aside = kind(head), np.linalg.svd(head.weight)[2][-1]  # a direction that the head does not see
    adjuster.step(np.tile(head.source.means, (250, 1)) + distance * head.source.radius * aside)
    assert adjuster.drift() == pytest.approx(distance, abs=0.002)


@pytest.mark.parametrize("options", [{"max_supports": 0}, {"max_supports": 2.5}, {"temperature": 0.0}])
def test_bad_settings_are_named(kind, options):
    with pytest.raises(InputError, match=next(iter(options))):
        kind(synthetic()[0], **options)
