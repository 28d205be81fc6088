"""Backbones of other families than the ResNets, with random weights."""

import onnx
import pytest

torch = pytest.importorskip("torch")

import timm  # noqa: E402

from t3a.featurizer.likeness import relative_error  # noqa: E402
from t3a.model import Preprocessing  # noqa: E402
from t3a_export import graphs, half  # noqa: E402
from t3a_export.checkpoint import trace  # noqa: E402
from t3a_export.int8 import to_int8  # noqa: E402
from tests.export.backbones import features, kernels, pictures  # noqa: E402


@pytest.mark.parametrize(
    ("name", "options", "kernel"),
    [
        ("test_vit", {"img_size": 32, "depth": 1}, "MatMulIntegerToFloat"),
        ("test_efficientnet", {}, "QLinearConv"),
        ("test_nfnet", {}, "QLinearConv"),  # it standardises its weights as it runs
    ],
)
def test_each_precision_reproduces_pytorch(name, options, kernel, tmp_path):
    torch.manual_seed(0)
    network, pixels = timm.create_model(name, num_classes=0, **options).requires_grad_(False), pictures(40, (32, 32))
    images = torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    expected = network.eval()(images[32:]).numpy()
    backbone, preprocessing = trace(network, (32, 32)), Preprocessing((32, 32), (0.5,) * 3, (0.5,) * 3)
    fp32 = graphs.to_fp32(backbone, preprocessing, expected.shape[1])
    int8 = to_int8(backbone, preprocessing, expected.shape[1], pixels[:32])
    for graph, tolerance in ((fp32, 1e-4), (half.to_fp16(fp32), 1e-2), (int8, 0.15)):
        onnx.checker.check_model(graph)
        assert relative_error(features(graph, pixels[32:]), expected) < tolerance
    assert kernels(int8, tmp_path)[kernel] >= 4
