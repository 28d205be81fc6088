"""Where the subject is, without boxes: in the cells that its camera does not show in pictures of other classes."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch.nn import functional

from t3a.data.samples import Sample
from t3a_training.locator import spot_targets
from t3a_training.sources import is_empty

BACKGROUNDS = 16  # pictures that one is compared with
SHARPNESS = 3.0  # a cell's logit is this times its standard score


def novelty_targets(maps: torch.Tensor, samples: Sequence[Sample]) -> dict[int, torch.Tensor]:
    """A locator's targets by row, from maps (n, channels, rows, columns). Empty frames get none."""
    centre = maps[:: len(maps) // 200 + 1].float().mean((0, 2, 3))

    def cells(rows: Sequence[int]) -> torch.Tensor:
        return functional.normalize(maps[rows].flatten(2).mT.flatten(0, 1).float() - centre, dim=1)

    def compare(groups: Sequence[Sequence[int]]) -> dict[int, torch.Tensor]:
        found = {}
        for group in groups:
            for label in sorted({samples[row].label for row in group if not is_empty(samples[row].label)}):
                if others := [row for row in group if samples[row].label != label]:
                    background = cells(others[:: -(-len(others) // BACKGROUNDS)])
                    for row in (row for row in group if samples[row].label == label):
                        novelty = -(cells([row]) @ background.T).amax(1).cpu()
                        scores = (novelty - novelty.mean()) / (novelty.std(correction=0) + 1e-6)
                        found[row] = spot_targets((SHARPNESS * scores).softmax(0))
        return found

    domains = defaultdict(list)
    for row, sample in enumerate(samples):
        domains[sample.domain].append(row)
    evenly = spot_targets(torch.zeros(maps[0, 0].numel()).softmax(0))
    return compare(list(domains.values())) or compare([range(len(samples))]) or {0: evenly}
