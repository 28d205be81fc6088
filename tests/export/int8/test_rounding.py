import numpy as np
import pytest

from t3a_export.int8.calibration import Moments
from t3a_export.int8.rounding import partners, round_plainly, round_weights, weight_steps


@pytest.mark.parametrize(("channels", "taps"), [(3, 49), (4, 1), (16, 9), (80, 9)])
def test_no_pair_can_overflow_and_outputs_change_less_than_with_plain_rounding(channels, taps):
    rng, width = np.random.default_rng(channels), channels * taps
    inputs = rng.normal(size=(2000, 2)) @ rng.normal(size=(2, width)) + rng.normal(0, 0.2, (2000, width))
    moments = Moments(width)
    moments.add(inputs[:1500].astype(np.float32))
    weights, partner = rng.normal(size=(64, width)), partners(channels, taps)
    scaled = weights / weight_steps(weights, partner)[:, None]
    careful, plain = round_weights(scaled, partner, moments, np.ones(width)), round_plainly(scaled)
    for rounded in (careful, plain):
        as_kernels_read = rounded.astype(int).reshape(64, channels, taps).transpose(0, 2, 1).reshape(64, -1)
        pairs = np.pad(as_kernels_read, ((0, 0), (0, width % 2))).reshape(64, -1, 2)
        assert 255 * max(pairs.clip(min=0).sum(2).max(), -pairs.clip(max=0).sum(2).min()) < 2**15
        assert np.abs(rounded).max() > 64
    errors = [np.linalg.norm(inputs[1500:] @ (rounded - scaled).T) for rounded in (careful, plain)]
    assert errors[0] < (0.5 if taps > 1 else 0.95) * errors[1]
