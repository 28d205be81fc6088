import numpy as np
import onnx
import pytest

from t3a.model.featurizer.installation import CPU, import_onnxruntime
from t3a.model.featurizer.likeness import relative_error
from t3a.model.featurizer.session import open_session
from t3a_export.graphs import Graph, to_fp32
from t3a_export.int8 import to_int8
from tests.export.backbones import PREPROCESSING, VOTES, WIDTH, features, kernels, pictures, residual, serialised

UNSEEN = pictures(16, seed=1)


@pytest.fixture(scope="module")
def int8():
    return to_int8(residual(), PREPROCESSING, WIDTH, pictures(64))[0]


@pytest.mark.parametrize("activation", ["Relu", "Clip", "Tanh"])
def test_features_stay_near_fp32(activation):
    backbone = residual(activation=activation, stem_gain=3)  # large enough for ReLU6 to cut
    int8 = to_int8(backbone, PREPROCESSING, WIDTH, pictures(64))[0]
    onnx.checker.check_model(serialised(int8), full_check=True)
    assert relative_error(features(int8, UNSEEN), features(to_fp32(backbone, PREPROCESSING, WIDTH), UNSEEN)) < 0.02


def test_all_is_integer_from_the_pixels_to_the_last_pooling(int8, tmp_path):
    found = kernels(int8, tmp_path)
    assert (found["QLinearConv"], found["QLinearAdd"], found["DequantizeLinear"]) == (5, 1, 1)
    assert found["Transpose"] <= 1
    assert not {"Conv", "FusedConv", "Add", "Relu", "QuantizeLinear", "Cast", "Sub"} & set(found)


@pytest.mark.parametrize(("activation", "tables"), [("HardSwish", 0), ("HardSigmoid", 0), ("Sigmoid", 3)])
def test_swishes_and_squeeze_and_excitation_are_integer(activation, tables, tmp_path):
    backbone = residual(activation=activation, stem_gain=3, excited=True)  # large enough for gates to open and shut
    int8 = to_int8(backbone, PREPROCESSING, WIDTH, pictures(64)).graph
    onnx.checker.check_model(serialised(int8), full_check=True)
    assert relative_error(features(int8, UNSEEN), features(to_fp32(backbone, PREPROCESSING, WIDTH), UNSEEN)) < 0.02
    found = kernels(int8, tmp_path)
    assert (found["QLinearMul"], found["QLinearSigmoid"], found["QLinearGlobalAveragePool"]) == (7, tables, 1)
    assert (found["QLinearConv"], found["QuantizeLinear"]) == (5, 1)  # the one makes bytes of the channels' gates


def test_a_thin_network_looks_again_where_fp32_does(tmp_path):
    backbone, width = residual(locates=True), WIDTH + VOTES
    int8 = to_int8(backbone, PREPROCESSING, width, pictures(64), locates=True).graph
    ours, exact = features(int8, UNSEEN), features(to_fp32(backbone, PREPROCESSING, width), UNSEEN)
    assert relative_error(ours[:, WIDTH:], exact[:, WIDTH:]) < 1e-5 < relative_error(ours, exact) < 0.02
    assert kernels(int8, tmp_path)["QLinearConv"] == 2


def test_padding_is_the_mean_colour_as_in_training(int8):
    flat = np.full((1, *PREPROCESSING.size, 3), np.rint(255 * np.array(PREPROCESSING.mean)), np.uint8)
    assert relative_error(features(int8, flat), features(to_fp32(residual(), PREPROCESSING, WIDTH), flat)) < 0.06


def test_kernels_do_not_saturate_on_the_brightest_pictures(int8):
    """Unfused, the same graph computes in floats. On x86 without VNNI, saturation would set the two far apart."""
    ort = import_onnxruntime()
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    bright = np.where(UNSEEN > 60, 255, 0).astype(np.uint8)
    (exact,) = ort.InferenceSession(serialised(int8), options, providers=[CPU]).run(None, {"pixels": bright})
    assert relative_error(features(int8, bright), exact) < 0.003


def test_same_bits_in_a_batch_and_on_two_threads(int8):
    (batched,) = open_session(serialised(int8), threads=2).run(None, {"pixels": UNSEEN})
    np.testing.assert_array_equal(batched, features(int8, UNSEEN))


def test_one_black_calibration_picture_still_gives_a_valid_graph():
    int8 = to_int8(residual(), PREPROCESSING, WIDTH, np.zeros((1, *PREPROCESSING.size, 3), np.uint8))[0]
    assert np.isfinite(features(int8, UNSEEN)).all()


def test_a_stem_that_rounding_spoils_is_left_in_float():
    """Its activations sit on a pedestal that the next layer takes away, so 8 bits keep little of their signal."""
    backbone = residual()
    assert to_int8(backbone, PREPROCESSING, WIDTH, pictures(64), UNSEEN)[1:] == (0, False)
    constants, backbone = backbone.constants, onnx.load_from_string(serialised(backbone))
    lifted = {"w0b": constants["w0b"] + 300}
    for node in backbone.graph.node:
        if node.op_type == "Conv" and node.input[0] == "t2":  # those that read the pooled stem
            lifted[node.input[1]] = constants[node.input[1]] - constants[node.input[1]].mean(1, keepdims=True)
    for tensor in backbone.graph.initializer:
        tensor.CopyFrom(onnx.numpy_helper.from_array((constants | lifted)[tensor.name], tensor.name))
    # A later stage, so that there is something left for int8 to do.
    last = backbone.graph.node.pop(-1), backbone.graph.node.pop(-1)
    tensor = last[1].input[0]
    for at in range(12):
        backbone.graph.node.append(
            onnx.helper.make_node("MaxPool", [tensor], [tensor := f"p{at}"], kernel_shape=[1, 1], strides=[2, 2])
        )
    last[1].input[0] = tensor
    backbone.graph.node.extend(last[::-1])
    backbone = Graph.of(onnx.shape_inference.infer_shapes(backbone))
    exact = features(to_fp32(backbone, PREPROCESSING, WIDTH), UNSEEN)
    whole, (mended, layers, sensitive) = (
        to_int8(backbone, PREPROCESSING, WIDTH, pictures(64), trial) for trial in (None, UNSEEN)
    )
    assert layers > 0 and sensitive
    assert relative_error(features(mended, UNSEEN), exact) < 0.05 < relative_error(features(whole[0], UNSEEN), exact)
