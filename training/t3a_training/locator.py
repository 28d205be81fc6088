"""Where to look again. Each cell of a feature map votes for a box, much as in FCOS (Tian et al., 2019).

Unlike FCOS, the chances are one softmax over the picture, since there is always a second look.
"""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import nn
from torch.nn import functional

from t3a.media.box import Box

HIDDEN = 64
STEPS, BATCH = 500, 16
RATE, DECAY = 5e-3, 0.1
DROPOUT = 0.1  # of whole channels
USUAL_SIDE, LEAST_SIDE = 0.2, 0.02  # of a box
SPOT_SIDE = 0.3  # of a box around a place whose extent nobody gave


class Locator(nn.Module):
    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(channels, hidden, 1)
        self.rest = nn.Sequential(
            nn.ReLU(), nn.Conv2d(hidden, hidden, 3, padding=1), nn.ReLU(), nn.Conv2d(hidden, 5, 1)
        )

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        """(n, channels, rows, columns) -> (n, cells, 5): a chance, and a box's centre, width and height."""
        raw = self.rest(self.reduce(maps)).flatten(2)
        sides = USUAL_SIDE * raw[:, 3:].clamp(-3.0, 2.0).exp()
        centres = _centres(*maps.shape[2:]).to(raw) + raw[:, 1:3] * sides
        return torch.cat([raw[:, :1].softmax(2), centres, sides], 1).transpose(1, 2)


def box_targets(boxes: Sequence[Box], rows: int, columns: int) -> torch.Tensor:
    """What a picture's cells should say (5, cells), in the locator's raw terms. Each takes the box that covers most."""
    corners, sides = torch.tensor(boxes, dtype=torch.float32)[..., None].split(2, 1)
    centres, sides = corners + sides / 2, sides.clamp_min(LEAST_SIDE)
    cells, cell = _centres(rows, columns), torch.tensor([[1 / columns], [1 / rows]])
    ends = torch.minimum(centres + sides / 2, cells + cell / 2)
    covered = (ends - torch.maximum(centres - sides / 2, cells - cell / 2)).clamp_min(0).prod(1)
    share, own = covered.max(0)
    centres, sides = centres[own, :, 0].T, sides[own, :, 0].T
    return torch.cat([share[None] / share.sum(), (centres - cells) / sides, (sides / USUAL_SIDE).log()])


def spot_targets(chances: torch.Tensor) -> torch.Tensor:
    """The same from each cell's chance alone: it votes for a box of one size around itself."""
    side = math.log(SPOT_SIDE / USUAL_SIDE)
    return torch.cat([chances[None], torch.tensor([[0], [0], [side], [side]]).expand(4, len(chances))])


def fit_locator(maps: torch.Tensor, targets: Mapping[int, torch.Tensor], hidden: int, seed: int) -> Locator:
    """Learn from those rows of maps (n, channels, rows, columns) that have targets, on the maps' device."""
    known, wanted = torch.tensor(list(targets)), torch.stack(list(targets.values())).to(maps.device)
    torch.manual_seed(seed)
    locator = Locator(maps.shape[1], hidden).to(maps.device)
    deviation, mean = torch.std_mean(
        maps[known[:: len(known) // 200 + 1]].float(), (0, 2, 3), correction=0, keepdim=True
    )
    gain = 1 / (deviation + 0.3 * deviation.mean() + 1e-6)

    def first_layer(gain: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Standardises the channels, at no cost."""
        weight = locator.reduce.weight * gain
        assert locator.reduce.bias is not None
        return weight, locator.reduce.bias - (weight * mean).sum((1, 2, 3))

    optimizer = torch.optim.AdamW(locator.parameters(), RATE, weight_decay=DECAY)
    for step, rows in enumerate(torch.randint(len(known), (STEPS, BATCH))):
        optimizer.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        reduced = functional.conv2d(maps[known[rows]].float(), *first_layer(functional.dropout(gain, DROPOUT)))
        target = wanted[rows]
        if step % 2:  # mirrored
            reduced, target = reduced.flip(3), target.unflatten(2, maps.shape[2:]).flip(3).flatten(2)
            target[:, 1] *= -1
        raw = locator.rest(reduced).flatten(2)
        misses = (raw[:, 1:] - target[:, 1:]).abs().sum(1) - raw[:, 0].log_softmax(1)
        optimizer.zero_grad()
        (misses * target[:, 0]).sum(1).mean().backward()
        optimizer.step()
    locator.reduce.load_state_dict(dict(zip(("weight", "bias"), first_layer(gain), strict=True)))
    return locator.requires_grad_(False)


def _centres(rows: int, columns: int) -> torch.Tensor:
    """(2, cells): x and y."""
    across, down = ((torch.arange(count) + 0.5) / count for count in (columns, rows))
    return torch.stack([across.repeat(rows), down[:, None].expand(rows, columns).flatten()])
