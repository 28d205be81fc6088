"""`--backbone accurate` and `--backbone fast`: whole recipes, as docs/training.md describes them."""

from dataclasses import dataclass
from typing import Literal

from t3a.base.names import match

Pooling = Literal["own", "rms"]


@dataclass(frozen=True)
class Recipe:
    """A frozen network, whose head learns from every source image. It looks twice where there are boxes."""

    network: str
    size: int
    pooling: Pooling
    even_light: bool = False
    attends: bool = False  # a look's features include the mean of its cells, weighted by the locator's chances
    first_depth: float | None = None  # for a transformer that looks twice: the share of its blocks in the first look


RECIPES = {
    "accurate": Recipe("vit_small_patch14_dinov2.lvd142m", 224, "own", attends=True, first_depth=2 / 3),
    "fast": Recipe("mobilenetv3_large_100.ra_in1k", 224, "rms", even_light=True),
}
DEFAULT = "accurate"


def find_recipe(backbone: str) -> Recipe | None:
    return RECIPES.get(match(backbone, RECIPES) or "")
