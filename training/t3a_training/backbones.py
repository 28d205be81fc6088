"""A timm backbone under a linear head."""

import difflib
from pathlib import Path

import timm
import torch
from pydantic import BaseModel, ConfigDict
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn

from t3a.base.errors import InputError
from t3a.base.names import match
from t3a_training.config import PAPER_SIZE, Options
from t3a_training.folding import fold_batch_norm
from t3a_training.locator import HIDDEN
from t3a_training.looker import Looker, Stage, TwoSizeLooker
from t3a_training.recipes import RECIPES, Pooling, Recipe, find_recipe

LOCAL = "local-dir:"
FINE_CELLS = 100  # a locator reads the deepest feature map that has this many

PAPER_BACKBONES = {
    "resnet18": "resnet18.tv_in1k",
    "resnet50": "resnet50.tv_in1k",
    "BiT-M-R50x3": "resnetv2_50x3_bit.goog_in21k",
    "BiT-M-R101x3": "resnetv2_101x3_bit.goog_in21k",
    "BiT-M-R152x2": "resnetv2_152x2_bit.goog_in21k",
    "ViT-B16": "vit_base_patch16_224.orig_in21k",
    "ViT-L16": "vit_large_patch16_224.orig_in21k",
    "DeiT": "deit_base_distilled_patch16_224.fb_in1k",  # without heads, timm gives the mean of its two tokens
    "HViT": "vit_base_r50_s16_224.orig_in21k",
    "Mixer-L16": "mixer_l16_224.goog_in21k",
}


class Backbone(BaseModel):
    """Enough to build the same featurizer again, and to feed it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str  # timm's, with the tag of the weights
    arguments: dict[str, int]  # for timm.create_model
    size: tuple[int, int]  # height, width
    mean: tuple[float, float, float]  # of pixels scaled to 0..1
    std: tuple[float, float, float]
    features: int  # that the head reads, over all looks
    folded: bool = False  # its batch norms are part of its convolutions
    recipe: bool = False
    pooling: Pooling = "own"
    even_light: bool = False
    locator: Stage | None = None
    second_size: tuple[int, int] | None = None  # where the second look differs from the first

    @property
    def takes_boxes(self) -> bool:
        return self.recipe or self.locator is not None

    def around(self, body: nn.Module) -> nn.Module:
        """The featurizer, given timm's network."""
        if self.locator and self.second_size:
            return TwoSizeLooker(body, self.locator, self.second_size)
        return Looker(body, self.pooling, self.locator, evened=self.even_light) if self.takes_boxes else body

    def looking_twice(self, body: nn.Module, recipe: Recipe | None) -> "Backbone":
        try:
            with torch.no_grad():
                maps = body.forward_intermediates(torch.zeros(1, 3, *self.size), norm=True)[1]  # type: ignore[operator]
        except (AttributeError, TypeError, AssertionError) as error:
            raise InputError(
                f"{self.name} does not show its feature maps, so it cannot look twice; use another backbone"
            ) from error
        index = max((at for at, one in enumerate(maps) if one[0, 0].numel() >= FINE_CELLS), default=0)
        attends, second_size = recipe is not None and recipe.attends, None
        if recipe and recipe.first_depth:
            index = round(recipe.first_depth * len(maps)) - 1
            # A picture's size says which look is meant. One pixel more does that, and adds no patch.
            second_size = self.size[0] + 1, self.size[1] + 1
        channels, cells = maps[index][0].flatten(1).shape
        stage = Stage(index=index, channels=channels, cells=cells, attends=attends, hidden=HIDDEN)
        features = 2 * (self.features + attends * stage.channels)
        return self.model_copy(update={"locator": stage, "features": features, "second_size": second_size})

    def looking_once(self) -> "Backbone":
        """The inverse."""
        assert self.locator
        features = self.features // 2 - self.locator.attends * self.locator.channels
        return self.model_copy(update={"locator": None, "features": features, "second_size": None})


class Network(nn.Module):
    batch_dependent = False  # whether an image's logits depend on the others in its batch

    def __init__(self, featurizer: nn.Module, features: int, classes: int) -> None:
        super().__init__()
        self.featurizer = featurizer
        self.classifier = nn.Linear(features, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """Normalised float (n, 3, height, width) -> logits (n, classes)."""
        return self.classifier(self.featurizer(images))


def checked_backbone(typed: str) -> str:
    """A recipe, one of the paper's names as it spells them, or one of timm's."""
    known = [*RECIPES, *PAPER_BACKBONES]
    name = match(typed, known) or typed
    if name not in known and ":" not in name and not timm.is_model(name):
        raise InputError(
            f"backbone is {name!r}; expected {', '.join(RECIPES)}, one of the paper's, or a timm model's name; "
            + unknown_timm_model(name)
        )
    return name


def unknown_timm_model(name: str) -> str:
    close = difflib.get_close_matches(name.lower(), timm.list_models(), n=3)
    return f"did you mean {' or '.join(close)}?" if close else "timm.list_models() lists them"


def create_featurizer(options: Options) -> tuple[nn.Module, Backbone]:
    """Build the backbone that `options` names, without its own head, and fetch its weights."""
    paper = options.protocol == "paper"
    recipe = find_recipe(options.backbone)
    name = recipe.network if recipe else checked_backbone(options.backbone)
    if paper or not timm.is_model(name):  # outside the paper's protocol, the ResNets keep timm's default weights
        name = PAPER_BACKBONES.get(name, name)
    elsewhere = ":" in name  # hf-hub:OWNER/NAME or local-dir:FOLDER
    if name.startswith(LOCAL):  # export reads the folder's config again, perhaps from another directory
        name = LOCAL + str(Path(name.removeprefix(LOCAL)).expanduser().absolute())
    featurizer = _create(name, {}, pretrained=options.pretrained)
    known = getattr(featurizer, "pretrained_cfg", {})
    side = options.image_size or (recipe.size if recipe else PAPER_SIZE if paper else None)
    size = (side, side) if side else tuple(known["input_size"][1:])
    arguments = {}
    if side and known.get("fixed_input_size") and size != tuple(known["input_size"][1:]):
        arguments = {"img_size": side}
        featurizer = _create(name, arguments, pretrained=options.pretrained)
    try:
        with torch.no_grad():
            whole = Looker(featurizer, recipe.pooling, None, evened=recipe.even_light) if recipe else featurizer
            features = whole.eval()(torch.zeros(1, 3, *size))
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
        folded=options.batch_norm == "folded" and has_batch_norm(featurizer),
        recipe=recipe is not None,
        pooling=recipe.pooling if recipe else "own",
        even_light=recipe is not None and recipe.even_light,
    )
    if backbone.folded:
        fold_batch_norm(featurizer, size)
    return featurizer, backbone


def blank_featurizer(backbone: Backbone) -> nn.Module:
    """A featurizer of the right shape, for stored weights to be loaded into."""
    featurizer = _create(backbone.name, backbone.arguments, pretrained=False)
    if backbone.folded:
        fold_batch_norm(featurizer, backbone.size)
    return featurizer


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
