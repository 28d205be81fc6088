"""Checkpoints of DomainBed and timm. Tracing is slow, so most are held to their originals before it."""

import argparse
import re
from functools import partial

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import timm  # noqa: E402
import torchvision  # noqa: E402
from PIL import Image  # noqa: E402
from timm.layers import StdConv2d  # noqa: E402
from torch import nn  # noqa: E402

from t3a.base.errors import InputError  # noqa: E402
from t3a.data.labelled import read_labelled  # noqa: E402
from t3a.data.splits import paper_split  # noqa: E402
from t3a.media import prepare  # noqa: E402
from t3a.model.featurizer import Featurizer  # noqa: E402
from t3a_export.exporting import export_model  # noqa: E402
from t3a_export.foreign.facts import Facts  # noqa: E402
from t3a_export.labelling import with_labelled  # noqa: E402
from t3a_export.reading import read_source  # noqa: E402
from t3a_training.config import Options  # noqa: E402
from t3a_training.trainer import train  # noqa: E402
from tests.export.backbones import pictures  # noqa: E402
from tests.training.pictures import make_folders  # noqa: E402

PIXELS = pictures(2, (32, 32))
IMAGES = torchvision.transforms.functional.normalize(
    torch.tensor(PIXELS).permute(0, 3, 1, 2) / 255, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
)
FACTS = Facts(classes="across,down,plain")


def resnet(block=torchvision.models.resnet.BasicBlock, *, folded=False):
    network = torchvision.models.ResNet(block, [1, 1, 1, 1])
    network.fc = nn.Identity()
    network(IMAGES)  # gives the batch norms statistics of their own
    for parent in list(network.eval().modules()) if folded else ():
        for name, norm in list(parent.named_children()):
            if isinstance(norm, nn.BatchNorm2d):
                conv = name.replace("bn", "conv") if name != "1" else "0"
                setattr(parent, conv, nn.utils.fuse_conv_bn_eval(getattr(parent, conv), norm))
                setattr(parent, name, nn.Identity())
    return network


def checkpoint(path, body, head, *, names=("featurizer.network", "classifier"), algorithm="ERM", **hparams):
    parts = zip(names, (body if isinstance(body, dict) else body.state_dict(), head.state_dict()), strict=True)
    content = {
        "args": {"algorithm": algorithm, "test_envs": [1], "trial_seed": 2},
        "model_input_shape": (3, 32, 32),
        "model_num_domains": 2,
        "model_hparams": {"resnet_dropout": np.float64(0.1), "mlp_depth": np.int64(3), **hparams},
        "model_dict": {f"{name}.{key}": value for name, part in parts for key, value in part.items()},
    }
    torch.save(content, path)
    return path


def same_logits(path, original, facts=FACTS):
    network = read_source(path, facts)
    ours = network.reference(PIXELS) @ network.weight.T + network.bias
    np.testing.assert_allclose(ours, original.eval()(IMAGES).detach(), atol=1e-4)


def test_a_folded_resnet_from_the_fork_reaches_the_runtime(tmp_path):
    body, head = resnet(folded=True), nn.Linear(512, 3)
    path = checkpoint(tmp_path / "IID_best.pkl", body, head, backbone="resnet18")
    model = export_model(path, tmp_path / "model", facts=FACTS)
    logits = model.head.logits(Featurizer(model)(PIXELS))
    np.testing.assert_allclose(logits, head(body(IMAGES)).detach(), atol=1e-4)


def test_live_batch_norm_under_sagnets_names_and_a_nonlinear_head(tmp_path):
    body = resnet(torchvision.models.resnet.Bottleneck)
    head = nn.Sequential(nn.Linear(2048, 8), nn.ReLU(), nn.Linear(8, 4), nn.ReLU(), nn.Linear(4, 3))
    path = checkpoint(tmp_path / "model.pkl", body, head, names=("network_f.network", "network_c"), resnet18=False)
    same_logits(path, nn.Sequential(body, head))


def test_big_transfer_under_googles_names(tmp_path):
    body = timm.models.resnetv2.ResNetV2(
        [2, 1, 1, 1], stem_type="fixed", conv_layer=partial(StdConv2d, eps=1e-10), num_classes=0
    )
    weights, head = {}, nn.Linear(2048, 3)
    for key, value in body.state_dict().items():
        if found := re.match(r"stages\.(\d)\.blocks\.(\d)\.(\w+).*\.(\w+)", key):
            key = f"body.block{int(found[1]) + 1}.unit0{int(found[2]) + 1}.{found[3].replace('norm', 'gn')}.{found[4]}"
        weights[key.replace("stem.", "root.").replace("norm.", "head.gn.")] = value
    same_logits(checkpoint(tmp_path / "model.pkl", weights, head, backbone="BiT-M-R50x1"), nn.Sequential(body, head))


def test_the_authors_vit_keeps_its_layer_before_the_head(tmp_path):
    body = timm.create_model("vit_base_patch16_224", num_classes=0, depth=1, img_size=32)
    extra, head = nn.Linear(768, 768), nn.Linear(768, 3)
    weights = body.state_dict() | extra.state_dict(prefix="pre_logits.fc.")
    path = checkpoint(tmp_path / "model.pkl", weights, head, backbone="ViT-B16")
    same_logits(path, nn.Sequential(body, extra, nn.Tanh(), head))


def test_a_checkpoint_is_calibrated_on_its_own_split_and_never_on_its_target(tmp_path):
    data = make_folders(tmp_path / "data", each=5)
    network = read_source(checkpoint(tmp_path / "model.pkl", resnet(), nn.Linear(512, 3)), Facts(classes=str(data)))
    network = with_labelled(network, data, None)
    assert {sample.domain for sample in network.samples} == {"east", "west"}
    assert np.flatnonzero(network.held_out[15:]).tolist() == sorted(paper_split(15, 2, 2)[1])


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_pickled_code_is_never_run(tmp_path):
    torch.save({"model_dict": Touches(tmp_path / "ran")}, tmp_path / "model.pkl")
    with pytest.raises(InputError, match="names pickled code"):
        read_source(tmp_path / "model.pkl", FACTS)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("algorithm", ["ARM", "MTL"])
def test_algorithms_that_look_at_the_batch_are_refused(algorithm, tmp_path):
    options = Options(backbone="test_resnet", pretrained=False, image_size=16, steps=1, algorithm=algorithm)
    train(read_labelled([make_folders(tmp_path / "data", ["east"], 2)]), tmp_path / "run", options)
    for source in (tmp_path / "run", checkpoint(tmp_path / "model.pkl", {}, nn.Linear(2, 3), algorithm=algorithm)):
        with pytest.raises(InputError, match=f"{algorithm} cannot be exported.*others in its batch"):
            export_model(source, tmp_path / "model")


def test_a_timm_folder_brings_its_names_and_its_preprocessing(tmp_path):
    original = timm.create_model("test_resnet", num_classes=3, zero_init_last=False).eval()
    original.pretrained_cfg |= {"interpolation": "bicubic", "input_size": (3, 48, 48), "crop_pct": 0.9}
    timm.models.save_for_hf(original, tmp_path / "saved", {"label_names": ["a", "b", "c"]}, safe_serialization=True)
    model = export_model(tmp_path / "saved", tmp_path / "model")
    photo = Image.fromarray(pictures(1, (190, 300))[0])
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(original))
    logits = model.head.logits(Featurizer(model)(prepare(photo, model.fit).pixels[None]))
    np.testing.assert_allclose(logits, original(transform(photo)[None]).detach(), atol=1e-4)
    assert (model.classes, model.fit.resize, model.fit.interpolation) == (("a", "b", "c"), "cover", "bicubic")


def test_a_backbone_without_a_head_gets_one_that_knows_nothing(tmp_path):
    original = timm.create_model("test_vit", num_classes=0).eval()
    timm.models.save_for_hf(original, tmp_path / "saved", safe_serialization=True)
    with pytest.raises(InputError, match=r"has no head.*--classes"):
        read_source(tmp_path / "saved", Facts())
    facts = Facts(classes="a,b", size=(32, 32), mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
    network = read_source(tmp_path / "saved", facts)
    assert network.classes == ("a", "b") and not network.weight.any() and not network.bias.any()
    original.set_input_size(img_size=(32, 32))
    np.testing.assert_allclose(network.reference(PIXELS), original(IMAGES).detach(), atol=1e-4)


def test_a_training_checkpoint_of_a_model_with_two_heads(tmp_path):
    name = "deit_tiny_distilled_patch16_224"
    original = timm.create_model(name, num_classes=3, img_size=32)
    weights = original.state_dict(prefix="module.")
    torch.save({"arch": name, "args": argparse.Namespace(lr=0.1), "state_dict": weights}, tmp_path / "last.pth.tar")
    same_logits(tmp_path / "last.pth.tar", original, Facts(classes="a,b,c", size=(32, 32)))


def test_refusals(tmp_path):
    torch.save(timm.create_model("test_resnet").state_dict(), weights := tmp_path / "weights.pth")
    (tmp_path / "half.pth").write_bytes(weights.read_bytes()[:500])
    for source, facts, message in [
        (weights, Facts(), "Give timm's name"),
        (weights, Facts(architecture="test_resnet"), "does not name its 1,000 classes"),
        (weights, Facts(architecture="test_efficientnet"), "do not fit test_efficientnet.*missing"),
        (tmp_path / "half.pth", Facts(), "is damaged"),
        (tmp_path / "gone.pth", Facts(), "does not exist"),
        (type(tmp_path)("timm/resnt50"), Facts(), "did you mean resnet50"),
        (checkpoint(tmp_path / "m.pkl", nn.Linear(2, 2), nn.Linear(2, 3)), FACTS, "is not a ResNet"),
    ]:
        with pytest.raises(InputError, match=message):
            read_source(source, facts)
