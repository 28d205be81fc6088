import numpy as np
import onnx
import pytest

from t3a.model.featurizer.likeness import relative_error
from t3a.model.featurizer.session import open_session
from t3a_export import graphs, half
from tests.export.backbones import PREPROCESSING, WIDTH, features, pictures, residual, serialised

PIXELS = pictures(4)


def test_fp32_normalises_inside():
    normalised = ((PIXELS / 255 - PREPROCESSING.mean) / PREPROCESSING.std).transpose(0, 3, 1, 2).astype(np.float32)
    (expected,) = open_session(serialised(residual())).run(None, {"normalised": normalised})
    np.testing.assert_allclose(features(graphs.to_fp32(residual(), PREPROCESSING, WIDTH), PIXELS), expected, atol=1e-5)


def test_multiply_adds_are_counted_for_one_picture():
    stem, pooled = 12 * 16 * 16 * 3 * 49, 6 * 8
    assert graphs.multiply_adds(residual()) == stem + pooled * (16 * 16 * 9 + 16 * 9 + WIDTH * 16 * 9 + WIDTH * 16)


def test_fp16_holds_half_weights_and_returns_floats():
    fp32 = graphs.to_fp32(residual(), PREPROCESSING, WIDTH)
    fp16 = half.to_fp16(fp32)
    onnx.checker.check_model(serialised(fp16), full_check=True)
    assert {value.dtype for value in fp16.constants.values()} == {np.dtype(np.float16)}
    assert 0 < relative_error(features(fp16, PIXELS), features(fp32, PIXELS)) < 2e-3


@pytest.mark.parametrize(("gain", "risky"), [(1, False), (1e4, True)])
def test_activations_near_the_limit_of_fp16_are_found(gain, risky):
    fp32 = graphs.to_fp32(residual(stem_gain=gain), PREPROCESSING, WIDTH)
    assert max(np.abs(value).max() for value in fp32.constants.values()) < half.LARGEST / half.HEADROOM
    assert bool(half.overflow_risk(half.largest_value(fp32, PIXELS))) == risky


def test_weights_too_large_for_one_file_go_beside_it(tmp_path, monkeypatch):
    fp32 = graphs.to_fp32(residual(), PREPROCESSING, WIDTH)
    expected, before = features(fp32, PIXELS), fp32.bare.SerializeToString()
    monkeypatch.setattr(graphs, "LARGEST_FILE", 1000)
    assert graphs.save(fp32, tmp_path / "big.onnx") == ("big.onnx", "big.onnx.data")
    np.testing.assert_allclose(
        open_session(tmp_path / "big.onnx").run(None, {"pixels": PIXELS})[0], expected, atol=1e-6
    )
    assert fp32.bare.SerializeToString() == before
    onnx.checker.check_model(tmp_path / "big.onnx", full_check=True)
