"""A timm backbone under a linear head."""

import difflib
from pathlib import Path

import timm
import torch
from pydantic import BaseModel, ConfigDict
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from t3a.errors import InputError
from t3a_training.config import PAPER_SIZE, Options

LOCAL = "local-dir:"


class Backbone(BaseModel):
    """Enough to build the same featurizer again, and to feed it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str  # timm's, with the tag of the weights
    arguments: dict[str, int]  # for timm.create_model
    size: tuple[int, int]  # height, width
    mean: tuple[float, float, float]  # of pixels scaled to 0..1
    std: tuple[float, float, float]
    features: int


class Network(nn.Module):
    def __init__(self, featurizer: nn.Module, backbone: Backbone, classes: int) -> None:
        super().__init__()
        self.featurizer = featurizer
        self.classifier = nn.Linear(backbone.features, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Normalised float (n, 3, height, width) -> logits (n, classes)."""
        return self.classifier(self.featurizer(images))


def create_featurizer(options: Options) -> tuple[nn.Module, Backbone]:
    """Build the backbone that `options` names, without its own head, and fetch its weights."""
    name, paper = options.backbone, options.protocol == "paper"
    elsewhere = ":" in name  # hf-hub:OWNER/NAME or local-dir:FOLDER
    if name.startswith(LOCAL):  # export reads the folder's config again, perhaps from another directory
        name = LOCAL + str(Path(name.removeprefix(LOCAL)).expanduser().absolute())
    if not elsewhere and not timm.is_model(name):
        close = difflib.get_close_matches(name.lower(), timm.list_models(), n=3)
        hint = f"did you mean {' or '.join(close)}?" if close else "timm.list_models() lists them"
        raise InputError(f"backbone is {name!r}; expected the name of a timm model; {hint}")
    featurizer = _create(name, {}, pretrained=options.pretrained)
    known = getattr(featurizer, "pretrained_cfg", {})
    side = options.image_size or (PAPER_SIZE if paper else None)
    size = (side, side) if side else tuple(known["input_size"][1:])
    arguments = {}
    if side and known.get("fixed_input_size") and size != tuple(known["input_size"][1:]):
        arguments = {"img_size": side}
        featurizer = _create(name, arguments, pretrained=options.pretrained)
    try:
        with torch.no_grad():
            features = featurizer.eval()(torch.zeros(1, 3, *size))
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{name} cannot take RGB images of {size[0]} x {size[1]} ({error}); choose another --image-size"
        ) from error
    backbone = Backbone(
        name=name if elsewhere or "." in name or not known.get("tag") else f"{name}.{known['tag']}",
        arguments=arguments,
        size=size,
        mean=IMAGENET_DEFAULT_MEAN if paper else known["mean"],
        std=IMAGENET_DEFAULT_STD if paper else known["std"],
        features=features.shape[1],
    )
    return featurizer, backbone


def blank_network(backbone: Backbone, classes: int) -> Network:
    """A network of the right shape, for stored weights to be loaded into."""
    return Network(_create(backbone.name, backbone.arguments, pretrained=False), backbone, classes)


def has_batch_norm(module: nn.Module) -> bool:
    return any(isinstance(part, nn.BatchNorm2d) for part in module.modules())


def _create(name: str, arguments: dict[str, int], *, pretrained: bool) -> nn.Module:
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=0, **arguments)  # type: ignore[arg-type]
    except Exception as error:  # timm and the hub's client raise many types
        fix = (
            "Check the name and the connection to huggingface.co, or give a copy as --backbone local-dir:FOLDER"
            if pretrained
            else "Check the name and --image-size"
        )
        raise InputError(f"timm could not load the backbone {name!r}: {str(error).rstrip('.')}. {fix}") from error
