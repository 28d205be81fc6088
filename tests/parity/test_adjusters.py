"""The authors' recorded logits, the PyTorch reference and the NumPy T3A all give the same numbers."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import t3a  # noqa: E402
from t3a_training.reference import ReferenceT3A  # noqa: E402
from tests.runtime.adjusters.streams import GOLDEN, golden_cases  # noqa: E402


def from_reference(weight, bias, max_supports, batches):
    adjuster = ReferenceT3A(torch.tensor(weight), torch.tensor(bias), max_supports)
    return np.concatenate([adjuster.step(torch.tensor(batch)).numpy() for batch in batches])


def from_runtime(weight, bias, max_supports, batches):
    adjuster = t3a.T3A(t3a.Head(weight, bias), max_supports=max_supports)
    return np.concatenate([adjuster.step(batch) for batch in batches])


def cut(features, size):
    return [features[at : at + size] for at in range(0, len(features), size)]


both = pytest.mark.parametrize("logits_of", [from_reference, from_runtime])


@both
@pytest.mark.parametrize("name", GOLDEN)
def test_every_golden_array_is_matched(request, logits_of, name):
    for *run, expected in golden_cases(request, name):
        np.testing.assert_allclose(logits_of(*run), expected, rtol=0, atol=1e-4)


def random_case(seed):
    """A head and a stream that is full of exact ties, with classes that never get a support."""
    random = np.random.default_rng(seed)
    classes, width = int(random.choice([2, 3, 7, 20, 65])), int(random.choice([4, 16, 64]))
    # Multiples of 1/64 add up exactly in any order, so both sides see the same logits and the same ties.
    weight = random.integers(-24, 25, (classes, width)) / 64
    bias = random.integers(-32, 33, classes) / 64
    features = random.integers(-128, 129, (120, width)) / 64
    if seed % 2:  # the head ignores half the features, so frames that differ there tie in entropy
        weight[:, width // 2 :] = 0
        features[:, : width // 2] = features[random.integers(8, size=len(features)), : width // 2]
    if seed % 3 == 0:  # this class wins nothing, not even its own weight row
        bias[random.integers(classes)] = -40
    if seed % 5 == 0 and classes > 2:  # two classes tie on every frame
        weight[1], bias[1] = weight[0], bias[0]
    features[random.integers(len(features))] = 0
    sizes = [1, 7, 32, 120][seed % 4] if seed % 7 else None
    features = features.astype(np.float32)
    batches = cut(features, sizes) if sizes else np.split(features, np.unique(random.integers(1, 120, 20)))
    return weight.astype(np.float32), bias.astype(np.float32), batches


@pytest.mark.parametrize("max_supports", [1, 2, 5, 20, None])
def test_the_two_agree_on_random_heads_and_streams(max_supports):
    empty_classes = 0
    for seed in range(42):
        weight, bias, batches = random_case(seed)
        expected = from_reference(weight, bias, max_supports, batches)
        logits = from_runtime(weight, bias, max_supports, batches)
        np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-4, err_msg=f"seed {seed}")
        empty_classes += (expected == 0).all(0).any()
    assert empty_classes >= 10


@both
def test_of_two_equally_sure_frames_the_earlier_stays(logits_of):
    weight, bias = np.eye(2, 3, dtype=np.float32), np.zeros(2, np.float32)
    frames = np.array([[3, 0, 4], [3, 0, -4]], np.float32)
    logits = logits_of(weight, bias, 1, cut(frames, 1))
    np.testing.assert_allclose(logits, [[5, 0], [(9 - 16) / 5, 0]], atol=1e-6)


@both
def test_keeping_all_is_a_limit_that_is_never_reached(logits_of):
    weight, bias, batches = random_case(4)
    everything = logits_of(weight, bias, None, batches)
    np.testing.assert_allclose(everything, logits_of(weight, bias, 1000, batches), atol=1e-5)
    assert np.abs(everything - logits_of(weight, bias, 1, batches)).max() > 0.1
