"""A frozen backbone with what a recipe or a second look adds to it. Its output is described in `t3a.model.looking`."""

from typing import Any

import torch
from pydantic import BaseModel, ConfigDict
from torch import nn
from torch.nn import functional

from t3a_training.locator import Locator
from t3a_training.recipes import Pooling

GRID, WINDOW = 16, 5  # light is measured over WINDOW of GRID parts of each side
NOISE = 0.13  # in deviations of the normalised picture: less contrast than this is not stretched to full


def even_light(images: torch.Tensor) -> torch.Tensor:
    """Give every part of normalised pictures (n, 3, height, width) the same brightness and contrast.

    A flash burns out what is near and leaves the rest almost black, which no pretrained network has seen.
    """
    block = [max(side // GRID, 1) for side in images.shape[2:]]

    def nearby(values: torch.Tensor) -> torch.Tensor:
        means = functional.avg_pool2d(values, block)
        means = functional.avg_pool2d(means, WINDOW, 1, WINDOW // 2, count_include_pad=False)
        return functional.interpolate(means, images.shape[2:], mode="bilinear")

    grey = images.mean(1, keepdim=True)
    light = nearby(grey)
    contrast = nearby((grey - light).square()).sqrt()
    return ((images - light) / (contrast + NOISE)).clamp(-2.0, 2.4)  # about black and white


class Stage(BaseModel):
    """The feature map that a locator reads."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    index: int  # among timm's intermediates
    channels: int
    cells: int
    attends: bool


class Looker(nn.Module):
    def __init__(self, body: nn.Module, pooling: Pooling, stage: Stage | None, *, evened: bool) -> None:
        super().__init__()
        self.body: Any = body
        self.pooling, self.evened, self.stage = pooling, evened, stage
        self.locator = Locator(stage.channels) if stage else None

    def see(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Normalised (n, 3, height, width) -> features (n, d), and the locator's map (n, channels, rows, columns)."""
        images = even_light(images) if self.evened else images
        if self.stage:
            last, (cells,) = self.body.forward_intermediates(images, indices=[self.stage.index], norm=True)
        else:
            last = cells = self.body.forward_features(images)
        if self.pooling == "rms":  # unlike the mean, it keeps a few strong cells from drowning in the background
            return last.float().square().mean((2, 3)).sqrt(), cells
        return self.body.forward_head(last, pre_logits=True), cells

    def located(
        self, features: torch.Tensor, cells: torch.Tensor, locator: Locator
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """From what was seen, a look's whole features, and the votes (n, cells, 5)."""
        votes = locator(cells)
        if self.stage and self.stage.attends:
            features = torch.cat([features, (cells.flatten(2) * votes[:, None, :, 0]).sum(2)], 1)
        return features, votes

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features, cells = self.see(images)
        if self.locator is None:
            return features
        features, votes = self.located(features, cells, self.locator)
        return torch.cat([features, votes.flatten(1)], 1)
