"""Reads a checkpoint of DomainBed, or of the T3A authors' fork of it, into today's timm networks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from timm.layers import StdConv2d
from timm.models.resnetv2 import ResNetV2
from torch import nn

from t3a.base.errors import InputError
from t3a_export.checkpoint import refuse_batch_dependent, torch_network
from t3a_export.foreign.class_names import class_names
from t3a_export.foreign.facts import Facts
from t3a_export.foreign.torch_file import load_exactly, under
from t3a_export.network import Network, Trial
from t3a_training.backbones import PAPER_BACKBONES
from t3a_training.folding import fold_batch_norm

Weights = Mapping[str, torch.Tensor]

# Where the featurizer and the classifier lie: in most algorithms, in SagNet, and in ERM's second copy.
PREFIXES = (
    ("featurizer.network.", "classifier."),
    ("network_f.network.", "network_c."),
    ("network.0.network.", "network.1."),
)
TRANSFORMERS = PAPER_BACKBONES | {
    "ViT-B32": "vit_base_patch32_224",
    "ViT-L32": "vit_large_patch32_224",
    "ViT-H14": "vit_huge_patch14_224",
    "Mixer-B16": "mixer_b16_224",
}


def read_domainbed(content: Mapping[str, Any], path: Path, facts: Facts) -> Network:
    facts.only("a DomainBed checkpoint, whose preprocessing is DomainBed's", "classes")
    arguments, settings, weights = (content.get(key) or {} for key in ("args", "model_hparams", "model_dict"))
    arguments = arguments if isinstance(arguments, dict) else vars(arguments)
    refuse_batch_dependent(str(arguments.get("algorithm", "")))
    channels, height, width = content.get("model_input_shape", (3, 224, 224))
    parts = [(under(weights, body), under(weights, head)) for body, head in PREFIXES]
    body, head = next((pair for pair in parts if all(pair)), ({}, {}))
    if channels != 3 or not body:
        raise InputError(f"{path} does not hold one of DomainBed's networks for colour photos, such as its ResNets.")
    featurizer = _featurizer(body, str(settings.get("backbone")), (height, width))
    if "weight" not in head:  # `nonlinear_classifier`: its hidden layers become part of the featurizer
        hidden = (part for at in "02" for part in (_linear(under(head, f"{at}.")), nn.ReLU()))
        featurizer, head = nn.Sequential(featurizer, *hidden), under(head, "4.")
    classifier = _linear(head)
    known = {"size": (height, width), "mean": IMAGENET_DEFAULT_MEAN, "std": IMAGENET_DEFAULT_STD, "resize": "stretch"}
    network = torch_network(
        featurizer,
        classifier.weight,
        classifier.bias,
        class_names(facts.classes, None, classifier.out_features),
        facts.preprocessing(known),
        {"backbone": path.name, "from": "a DomainBed checkpoint", "algorithm": str(arguments.get("algorithm"))},
    )
    if not ({"test_envs", "trial_seed"} <= arguments.keys() and "model_num_domains" in content):
        return network
    targets = tuple(map(int, arguments["test_envs"]))
    return replace(
        network, trial=Trial(int(arguments["trial_seed"]), content["model_num_domains"] + len(targets), targets)
    )


def _linear(weights: Weights) -> nn.Linear:
    if "weight" not in weights or weights["weight"].ndim != 2:
        raise InputError("The checkpoint's classifier is not one of DomainBed's, which end in a linear layer.")
    layer = nn.Linear(*weights["weight"].shape[::-1])
    load_exactly(layer, weights, "a linear layer")
    return layer


def _featurizer(weights: Weights, name: str, size: tuple[int, int]) -> nn.Module:
    """The weights' names show the family and the depth. Only a transformer's heads need the backbone's name."""

    def count(pattern: str) -> int:
        return len({found[0] for key in weights if (found := re.match(pattern, key))})

    network: nn.Module
    extra = []
    if "layer1.0.conv1.weight" in weights:
        name = "resnet50" if "layer1.0.conv3.weight" in weights else "resnet18"
        network = timm.create_model(name, num_classes=0, layers=[count(rf"layer{at}\.\d+") for at in range(1, 5)])
        weights = {key: tensor for key, tensor in weights.items() if not key.startswith("fc.")}
        if "bn1.weight" not in weights:
            fold_batch_norm(network, size)
    elif "root.conv.weight" in weights:
        network = ResNetV2(
            [count(rf"body\.block{at}\.unit\d+") for at in range(1, 5)],
            width_factor=len(weights["root.conv.weight"]) // 64,
            stem_type="fixed",
            conv_layer=partial(StdConv2d, eps=1e-10),
            num_classes=0,
        )
        weights = {_bit_name(key): tensor for key, tensor in weights.items()}
    elif name in TRANSFORMERS and (depth := count(r"blocks\.\d+")):
        shape: dict[str, Any] = {} if name.startswith("Mixer") else {"depth": depth}  # timm fixes a Mixer's
        network = timm.create_model(TRANSFORMERS[name], num_classes=0, img_size=size, **shape)
        if last := under(weights, "pre_logits.fc."):  # the authors' ViTs had a layer that timm has dropped
            extra = [_linear(last), nn.Tanh()]
            weights = {key: tensor for key, tensor in weights.items() if not key.startswith("pre_logits.")}
    else:
        raise InputError(
            f"The checkpoint's backbone ({name}) is not a ResNet, a BiT, a ViT, a DeiT or a Mixer of DomainBed or of "
            "the T3A paper. Export it to ONNX yourself, and give that file."
        )
    load_exactly(network, weights, name)
    return nn.Sequential(network, *extra)


def _bit_name(key: str) -> str:
    """From a weight's name in Google's Big Transfer code to timm's."""
    key = re.sub(r"body\.block(\d)\.unit(\d+)", lambda at: f"stages.{int(at[1]) - 1}.blocks.{int(at[2]) - 1}", key)
    for old, new in {"root.": "stem.", "head.gn": "norm", ".gn": ".norm", "downsample": "downsample.conv"}.items():
        key = key.replace(old, new)
    return key
