import numpy as np
import onnx
import pytest

from t3a.featurizer.installation import CPU, import_onnxruntime
from t3a.featurizer.likeness import relative_error
from t3a.featurizer.session import open_session
from t3a_export.graphs import to_fp32
from t3a_export.int8 import to_int8
from tests.export.backbones import PREPROCESSING, WIDTH, features, kernels, pictures, residual

UNSEEN = pictures(16, seed=1)


@pytest.fixture(scope="module")
def int8():
    return to_int8(residual(), PREPROCESSING, WIDTH, pictures(64))


@pytest.mark.parametrize("activation", ["Relu", "Clip", "Tanh"])
def test_features_stay_near_fp32(activation):
    backbone = residual(activation=activation, stem_gain=3)  # large enough for ReLU6 to cut
    int8 = to_int8(backbone, PREPROCESSING, WIDTH, pictures(64))
    onnx.checker.check_model(int8, full_check=True)
    assert relative_error(features(int8, UNSEEN), features(to_fp32(backbone, PREPROCESSING, WIDTH), UNSEEN)) < 0.02


def test_all_is_integer_from_the_pixels_to_the_last_pooling(int8, tmp_path):
    found = kernels(int8, tmp_path)
    assert (found["QLinearConv"], found["QLinearAdd"], found["DequantizeLinear"]) == (5, 1, 1)
    assert found["Transpose"] <= 1
    assert not {"Conv", "FusedConv", "Add", "Relu", "QuantizeLinear", "Cast", "Sub"} & set(found)


def test_padding_is_the_mean_colour_as_in_training(int8):
    flat = np.full((1, *PREPROCESSING.size, 3), np.rint(255 * np.array(PREPROCESSING.mean)), np.uint8)
    assert relative_error(features(int8, flat), features(to_fp32(residual(), PREPROCESSING, WIDTH), flat)) < 0.06


def test_kernels_do_not_saturate_on_the_brightest_pictures(int8):
    """Unfused, the same graph computes in floats. On x86 without VNNI, saturation would set the two far apart."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    bright = np.where(UNSEEN > 60, 255, 0).astype(np.uint8)
    (exact,) = ort.InferenceSession(int8.SerializeToString(), options, providers=[CPU]).run(None, {"pixels": bright})
    assert relative_error(features(int8, bright), exact) < 0.003


def test_same_bits_in_a_batch_and_on_two_threads(int8):
    (batched,) = open_session(int8.SerializeToString(), threads=2).run(None, {"pixels": UNSEEN})
    np.testing.assert_array_equal(batched, features(int8, UNSEEN))


def test_one_black_calibration_picture_still_gives_a_valid_graph():
    int8 = to_int8(residual(), PREPROCESSING, WIDTH, np.zeros((1, *PREPROCESSING.size, 3), np.uint8))
    assert np.isfinite(features(int8, UNSEEN)).all()
