"""A frozen backbone with what a recipe or a second look adds to it. Its output is described in `t3a.model.looking`."""

from typing import Any

import torch
from pydantic import BaseModel, ConfigDict
from timm.layers import resample_abs_pos_embed
from torch import nn
from torch.nn import functional

from t3a_training.locator import Locator
from t3a_training.recipes import Pooling

GRID, WINDOW = 16, 5  # light is measured over WINDOW of GRID parts of each side
NOISE = 0.13  # in deviations of the normalised picture: less contrast than this is not stretched to full
KEPT = 0.5  # of a second look's patches, in the blocks after the locator's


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
    hidden: int = 32  # the locator's channels, which runs before version 3 do not state


class Looker(nn.Module):
    second_size: tuple[int, int] | None = None

    def __init__(self, body: nn.Module, pooling: Pooling, stage: Stage | None, *, evened: bool) -> None:
        super().__init__()
        self.body: Any = body
        self.pooling, self.evened, self.stage = pooling, evened, stage
        self.locator = Locator(stage.channels, stage.hidden) if stage else None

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
        if self.locator is None or self.stage is None:
            return features
        features, votes = self.located(features, cells, self.locator)
        if images.shape[2:] == self.second_size:  # which no third look follows
            return features
        return torch.cat([features, votes.flatten(1)], 1)


class TwoSizeLooker(Looker):
    """A vision transformer whose first look stops at the locator's block, and whose second has a size of its own.

    Finding an animal needs less depth than naming it does. After the locator's block, the second look goes on with the
    likeliest patches alone, as in EViT (Liang et al., 2022), which chooses them by attention and needs training.
    """

    def __init__(self, body: nn.Module, stage: Stage, second_size: tuple[int, int]) -> None:
        super().__init__(body, "own", stage, evened=False)
        patches, self.second_size = self.body.patch_embed, second_size
        grid = list(patches.dynamic_feat_size(second_size))
        self.second_positions = nn.Buffer(resample_abs_pos_embed(self.body.pos_embed.detach(), grid, patches.grid_size))

    def see(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        assert self.stage
        assert self.locator
        body, second = self.body, images.shape[2:] == self.second_size
        patches = body.patch_embed.proj(images)
        tokens = torch.cat([body.cls_token.expand(patches.shape[0], -1, -1), patches.flatten(2).mT], 1)
        tokens = tokens + (self.second_positions if second else body.pos_embed)
        tokens = body.blocks[: self.stage.index + 1](tokens)
        seen = body.norm(tokens)
        cells = seen[:, 1:].mT.unflatten(2, patches.shape[2:])
        if second:
            with torch.autocast(images.device.type, enabled=False):
                chances = self.locator(cells.float())[:, :, 0]
            kept = 1 + chances.topk(int(KEPT * chances.shape[1])).indices[..., None].expand(-1, -1, tokens.shape[2])
            tokens = torch.cat([tokens[:, :1], tokens.gather(1, kept)], 1)
            tokens, last = body.blocks[self.stage.index + 1 : -1](tokens), body.blocks[-1]
            token = tokens[:, :1] + last.ls1(last.attn(last.norm1(tokens))[:, :1])  # only the class token is read
            seen = body.norm(token + last.ls2(last.mlp(last.norm2(token))))
        return seen[:, 0], cells
