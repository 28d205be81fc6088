"""Reads a whole timm classifier, from the hub, a folder or a file of weights, with timm's preprocessing for it."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from timm.data import ImageNetInfo, infer_imagenet_subset
from timm.models import clean_state_dict
from torch import nn

from t3a.base.errors import InputError
from t3a_export.checkpoint import on_pixels, torch_network
from t3a_export.foreign.class_names import class_names, read_names
from t3a_export.foreign.facts import PREPROCESSING, Facts
from t3a_export.foreign.torch_file import load_exactly
from t3a_export.network import Network, Original
from t3a_training.backbones import unknown_timm_model

log = logging.getLogger(__name__)

RESIZES = {"center": "cover", "squash": "stretch"}  # by timm's crop_mode
WEIGHTS_UNDER = ("state_dict_ema", "model_ema", "state_dict", "model")  # in timm's own order of preference


def read_timm(name: str, facts: Facts) -> Network:
    """`name` is timm's, with or without `timm/` before it, or its `hf-hub:OWNER/NAME` or `local-dir:FOLDER`."""
    facts.only("a timm model", "classes", *PREPROCESSING)
    name = name.removeprefix("timm/")
    official = not name.startswith(("hf-hub:", "local-dir:"))
    if official and not timm.is_model(name):
        raise InputError(f"{name} is not a file, a folder or a timm model's name; {unknown_timm_model(name)}")
    model = _create(name, pretrained=True)
    config: Any = model.pretrained_cfg
    if facts.size and config.get("fixed_input_size") and hasattr(model, "set_input_size"):
        model.set_input_size(img_size=facts.size)
    own = config.get("label_names")
    # Only of timm's own weights is it known that 1,000 classes are ImageNet's.
    if not own and (official or name.startswith("hf-hub:timm/")) and (subset := infer_imagenet_subset(model)):
        imagenet = ImageNetInfo(subset)
        own = [imagenet.index_to_description(at).split(",")[0] for at in range(imagenet.num_classes())]
    own = [own[key] for key in sorted(own, key=int)] if isinstance(own, dict) else own
    return _split(model, Path(name).name if name.startswith("local-dir:") else name, own, facts)


def read_timm_weights(content: Mapping[str, Any], path: Path, facts: Facts) -> Network:
    facts.only("timm's weights", "classes", "architecture", *PREPROCESSING)
    name = facts.architecture or content.get("arch")  # timm's training script saves it
    if not isinstance(name, str):
        raise InputError(
            f"{path} holds weights, but not their network's name. Give timm's name for it, such as --architecture "
            "resnet50.a1_in1k; or, if its config.json lies beside it, give their folder."
        )
    if not timm.is_model(name := name.removeprefix("timm/")):
        raise InputError(f"--architecture is {name!r}; expected a timm model's name; {unknown_timm_model(name)}")
    weights = next((content[key] for key in WEIGHTS_UNDER if isinstance(content.get(key), dict)), content)
    weights = clean_state_dict({key: value for key, value in weights.items() if isinstance(value, torch.Tensor)})
    config: Any = timm.get_pretrained_cfg(name)
    heads = [config.classifier] if isinstance(config.classifier, str) else config.classifier or []
    classes = next((len(weights[key]) for head in heads if (key := f"{head}.weight") in weights), None)
    model = _create(name, num_classes=classes, img_size=facts.size if config.fixed_input_size else None)
    load_exactly(model, weights, name)
    return _split(model, name, None, facts)


def _create(name: str, **options: Any) -> Any:
    try:
        return timm.create_model(name, **options).eval().requires_grad_(False)
    except Exception as error:  # timm and the hub's client raise many types
        raise InputError(
            f"timm could not load {name!r}: {str(error).rstrip('.')}. Check the name and the connection to "
            "huggingface.co, or give a folder with the model's config.json and model.safetensors."
        ) from error


class _Tap(nn.Module):
    """Stands in for a head's linear layer. It hands on the features, at their place among those of all heads."""

    def __init__(self, layer: nn.Linear | nn.Conv2d, before: int, after: int) -> None:
        super().__init__()
        self.layer, self.margins, self.open = layer, (before, after), True

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if not self.open:
            return self.layer(features)
        return nn.functional.pad(features, self.margins) if any(self.margins) else features


def _last_layers(model: Any) -> list[nn.Linear | nn.Conv2d]:
    heads = model.get_classifier()
    found = (
        [part for part in head.modules() if isinstance(part, nn.Linear | nn.Conv2d)]
        for head in (heads if isinstance(heads, tuple) else [heads])
        if head is not None
    )
    return [parts[-1] for parts in found if parts]


def _blank_head(model: Any, name: str, facts: Facts) -> list[nn.Linear | nn.Conv2d]:
    """A backbone alone, such as DINOv2, gets a head that finds every class equally likely."""
    names = read_names(facts.classes, "--classes") if facts.classes else []
    if len(names) < 2:
        raise InputError(
            f"{name} has no head, so it is not a classifier. Name two or more classes with --classes, and teach them "
            "with reviews and `t3a learn`; or give it a head with `t3a train --backbone`."
        )
    model.reset_classifier(len(names))
    layers = _last_layers(model.eval().requires_grad_(False))
    for layer in layers:
        for parameter in layer.parameters():
            parameter.zero_()
    log.warning("%s has no head, so its answers mean nothing yet. Run it, review some frames, and `t3a learn`.", name)
    return layers


def _split(model: Any, name: str, own: list[str] | None, facts: Facts) -> Network:
    """A distilled model averages two heads on two tokens, which is one head on both tokens' features."""
    layers = _last_layers(model) or _blank_head(model, name, facts)
    weight = torch.cat([layer.weight.flatten(1) for layer in layers], 1)
    bias = sum((layer.bias for layer in layers if layer.bias is not None), torch.zeros(len(weight))) / len(layers)
    taps, before = [], 0
    for path, layer in list(model.named_modules()):
        if any(layer is one for one in layers):
            taps.append(_Tap(layer, before, weight.shape[1] - before - layer.weight.shape[1]))
            model.set_submodule(path, taps[-1])
            before += layer.weight.shape[1]
    preprocessing = facts.preprocessing(_preprocessing(model.pretrained_cfg))
    provenance = {"backbone": name, "from": "timm", "timm": timm.__version__}
    network = torch_network(
        model, weight, bias, class_names(facts.classes, own, len(weight)), preprocessing, provenance
    )

    def outputs(pixels: np.ndarray) -> np.ndarray:
        try:
            for tap in taps:
                tap.open = False
            return on_pixels(model, preprocessing)(pixels)
        finally:
            for tap in taps:
                tap.open = True

    return replace(network, original=Original(outputs, lambda features: features @ network.weight.T + network.bias))


def _preprocessing(config: Mapping[str, Any]) -> dict[str, Any]:
    known = {
        "size": tuple(config["input_size"][1:]),
        "mean": tuple(config["mean"]),
        "std": tuple(config["std"]),
        "interpolation": config["interpolation"],
        "crop_fraction": config.get("crop_pct") or 0.875,
        "resize": RESIZES.get(config.get("crop_mode") or "center"),
    }
    return {name: value for name, value in known.items() if value is not None}
