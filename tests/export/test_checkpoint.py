"""Each family of backbones, small and with random weights. test_exporting.py has the ResNets."""

from functools import partial

import onnx
import pytest

torch = pytest.importorskip("torch")

import timm  # noqa: E402
from timm.layers import HybridEmbed, StdConv2d, StdConv2dSame  # noqa: E402
from timm.models.resnetv2 import ResNetV2  # noqa: E402

from t3a.model import Preprocessing  # noqa: E402
from t3a.model.featurizer.likeness import relative_error  # noqa: E402
from t3a_export import graphs, half  # noqa: E402
from t3a_export.checkpoint import trace  # noqa: E402
from t3a_export.int8 import to_int8  # noqa: E402
from tests.export.backbones import features, kernels, pictures, serialised  # noqa: E402


def small(name, options):
    """timm has no small member of these families, so they are built from its parts for the large ones."""
    if name == "Mixer":
        return timm.models.MlpMixer(num_classes=0, img_size=32, patch_size=8, num_blocks=1, embed_dim=64)
    if name == "BiT":
        return ResNetV2([1, 1], [128, 256], stem_type="fixed", conv_layer=partial(StdConv2d, eps=1e-8), num_classes=0)
    if name == "HViT":
        options = {"preact": False, "stem_type": "same", "conv_layer": partial(StdConv2dSame, eps=1e-8)}
        stem = partial(HybridEmbed, backbone=ResNetV2([1], [128], num_classes=0, global_pool="", **options))
        return timm.create_model("test_vit", num_classes=0, img_size=32, depth=1, patch_size=1, embed_layer=stem)
    return timm.create_model(name, num_classes=0, **options)


@pytest.mark.parametrize(
    ("name", "options", "kernel"),
    [
        ("test_vit", {"img_size": 32, "depth": 1, "init_values": 0.5}, "QGemm"),
        ("deit_tiny_distilled_patch16_224", {"img_size": 32, "depth": 1}, "QGemm"),
        ("Mixer", {}, "QGemm"),
        ("BiT", {}, "QLinearConv"),
        ("HViT", {}, "QLinearConv"),
        ("test_efficientnet", {}, "QLinearConv"),
    ],
)
def test_each_precision_reproduces_pytorch(name, options, kernel, tmp_path):
    torch.manual_seed(0)
    network, pixels = small(name, options).requires_grad_(False), pictures(40, (32, 32))
    images = torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1
    expected = network.eval()(images[32:]).numpy()
    backbone, preprocessing = graphs.Graph.of(trace(network, (32, 32))), Preprocessing((32, 32), (0.5,) * 3, (0.5,) * 3)
    fp32 = graphs.to_fp32(backbone, preprocessing, expected.shape[1])
    int8 = to_int8(backbone, preprocessing, expected.shape[1], pixels[:32])[0]
    for graph, tolerance in ((fp32, 1e-4), (half.to_fp16(fp32), 1e-2), (int8, 0.15)):
        onnx.checker.check_model(serialised(graph))
        assert relative_error(features(graph, pixels[32:]), expected) < tolerance
    found = kernels(int8, tmp_path)
    assert found[kernel] >= 4
    if name == "test_vit":  # its patches are embedded in float, and its GELU is one kernel
        assert (found["QLinearConv"], found["Gelu"], found["Erf"]) == (0, 1, 0)
    assert found["MatMulIntegerToFloat"] == (name in ("test_vit", "deit_tiny_distilled_patch16_224", "HViT"))


class Attending(torch.nn.Module):
    """Sharp attention, whose keys share a large offset, with three products as transformers' models have."""

    def __init__(self, interleaved):
        super().__init__()
        self.interleaved, self.embed = interleaved, torch.nn.Conv2d(3, 32, 8, 8)
        self.parts = torch.nn.ModuleList(torch.nn.Linear(32, 32) for _ in range(3))
        self.parts[0].weight.data *= 30
        self.parts[1].bias.data += 20

    def forward(self, images):
        tokens = self.embed(images).flatten(2).mT
        split, order = ((8, 4), (0, 3, 1, 2)) if self.interleaved else ((4, 8), (0, 2, 1, 3))
        heads = (part(tokens).unflatten(2, split).permute(order) for part in self.parts)
        return torch.nn.functional.scaled_dot_product_attention(*heads).flatten(1)


@pytest.mark.parametrize("interleaved", [False, True])
def test_attention_is_rewritten_only_in_the_layout_that_is_known(interleaved, tmp_path):
    torch.manual_seed(0)
    network, pixels = Attending(interleaved).eval().requires_grad_(False), pictures(40, (32, 32))
    expected = network(torch.tensor(pixels[32:]).permute(0, 3, 1, 2) / 127.5 - 1).numpy()
    backbone, preprocessing = graphs.Graph.of(trace(network, (32, 32))), Preprocessing((32, 32), (0.5,) * 3, (0.5,) * 3)
    int8 = to_int8(backbone, preprocessing, expected.shape[1], pixels[:32]).graph
    assert kernels(int8, tmp_path)["MatMulIntegerToFloat"] == (not interleaved)
    assert relative_error(features(int8, pixels[32:]), expected) < 0.05
