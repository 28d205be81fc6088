"""The features of the source images, as a device will see those of a new camera."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import nn

from t3a.base.progress import Progress
from t3a.media import Picture, View
from t3a.media.box import Box
from t3a.model.looking import locate
from t3a_training.batches import normalise, picture_batches
from t3a_training.compute import Compute
from t3a_training.left_out import Turns
from t3a_training.locator import Locator, box_targets, fit_locator
from t3a_training.looker import Looker
from t3a_training.novelty import novelty_targets
from t3a_training.run_folder import Record
from t3a_training.sources import Sources, useful_boxes

log = logging.getLogger(__name__)

TEACHERS = 1024  # images whose maps a locator learns from: 200 MB at most, for the recipes
FEW_BOXES = 20  # with fewer, a locator also learns from images without one
SAME_CAMERA = 32  # images that are taken from a domain, at least, so that they can be compared

Glance = tuple[torch.Tensor, torch.Tensor]  # what `Looker.see` gives


def has_enough_boxes(sources: Sources) -> bool:
    return sum(bool(useful_boxes(sample)) for sample in sources.samples) >= FEW_BOXES


class SourceLooks:
    """Fits the featurizer's locator, if it has one, and one more for each turn.

    An image is located by the locator that has not seen its domain. So the head learns from crops that are as poor as
    a new camera's, and what it says of a left-out domain can be believed.
    """

    def __init__(
        self,
        featurizer: nn.Module,
        sources: Sources,
        record: Record,
        turns: Turns,
        compute: Compute,
        progress: Progress,
    ) -> None:
        self._featurizer, self._samples, self._backbone = featurizer.eval(), sources.samples, record.backbone
        self._turns, self._compute = turns, compute
        self._boxes = [useful_boxes(sample) if record.backbone.takes_boxes else () for sample in sources.samples]
        self.boxed = [at for at, boxes in enumerate(self._boxes) if boxes]
        self._glances: dict[int, Glance] = {}
        self._locators: dict[int, Locator] = {}
        if record.backbone.locator:
            self._fit_locators(sources, record.config.seed, progress)

    def batches(self, start: int) -> Iterator[tuple[int, torch.Tensor]]:
        """Yield a number of images, and float32 rows: one for each, then one more for each that has a box."""
        if not self._backbone.takes_boxes:
            for batch in self._compute.outputs(self._featurizer, self._samples[start:], self._backbone):
                yield len(batch), batch
            return
        for pictures in picture_batches(self._samples[start:], self._backbone, self._compute.device):
            yield len(pictures), self._features(dict(enumerate(pictures, start)))
            start += len(pictures)

    @torch.no_grad()
    def _features(self, pictures: dict[int, Picture]) -> torch.Tensor:
        fresh = {at: picture for at, picture in pictures.items() if at not in self._glances}
        self._glances.update(zip(fresh, self._see(list(fresh.values())), strict=True))
        first = {at: self._finish(at, self._glances.pop(at)) for at in pictures}
        wanted = [(at, max(self._boxes[at], key=_area)) for at in pictures if self._boxes[at]]
        if self._locators:
            wanted = [(at, locate(votes.numpy())) for at, (_, votes) in first.items()] + wanted
        glances = self._see([view for at, box in wanted for view in pictures[at].parts([box])])
        second = [(at, self._finish(at, glance)[0]) for (at, _), glance in zip(wanted, glances, strict=True)]
        if self._locators:
            return torch.stack([torch.cat([first[at][0], features]) for at, features in second])
        return torch.stack([features for features, _ in first.values()] + [features for _, features in second])

    @torch.no_grad()
    def _see(self, views: Sequence[View]) -> list[Glance]:
        if not views:
            return []
        images = normalise(np.stack([view.pixels for view in views]), self._backbone, self._compute.device)
        with self._compute.autocast():
            features, maps = self._looker.see(images)
        return list(zip(features.float(), maps.to(torch.bfloat16), strict=True))

    def _finish(self, at: int, glance: Glance) -> tuple[torch.Tensor, torch.Tensor]:
        """A look's features, and its cells' votes."""
        features, cells = glance
        if not self._locators:
            return features.cpu(), torch.empty(0)
        locator = self._locators[self._turns.of[at]]
        features, votes = self._looker.located(features[None], cells[None].float(), locator)
        return features[0].cpu(), votes[0].cpu()

    @property
    def _looker(self) -> Looker:
        assert isinstance(self._featurizer, Looker)
        return self._featurizer

    def _fit_locators(self, sources: Sources, seed: int, progress: Progress) -> None:
        teachers = self._teachers(seed, only_boxed=has_enough_boxes(sources))
        samples, glances = [self._samples[at] for at in teachers], []
        for pictures in picture_batches(samples, self._backbone, self._compute.device):
            glances += self._see(pictures)
            progress("taking a first look", len(glances), len(teachers))
        maps = torch.stack([cells for _, cells in glances])
        self._glances = {at: (glances[row][0], maps[row]) for row, at in enumerate(teachers)}
        del glances
        wanted = {} if all(self._boxes[at] for at in teachers) else novelty_targets(maps, samples)
        wanted |= {
            row: box_targets(self._boxes[at], *maps.shape[2:]) for row, at in enumerate(teachers) if self._boxes[at]
        }
        log.info(
            "learning where to look from %d images, %d of them with boxes", len(wanted), min(len(self.boxed), TEACHERS)
        )
        assert self._backbone.locator
        fit = partial(fit_locator, maps, hidden=self._backbone.locator.hidden, seed=seed)
        final = self._looker.locator = self._locators[-1] = fit(wanted)
        for turn in range(self._turns.count):
            progress("fitting the locator", turn + 1, self._turns.count + 1)
            others = {row: one for row, one in wanted.items() if self._turns.of[teachers[row]] != turn}
            self._locators[turn] = fit(others) if others else final
        progress("fitting the locator", self._turns.count + 1, self._turns.count + 1)

    def _teachers(self, seed: int, *, only_boxed: bool) -> list[int]:
        shuffled = np.random.default_rng(seed).permutation(len(self._samples)).tolist()
        chosen = [at for at in shuffled if self._boxes[at]]
        if not only_boxed:
            domains = defaultdict(list)
            for at in shuffled:
                domains[self._samples[at].domain].append(at)
            each = max(SAME_CAMERA, TEACHERS // len(domains))
            chosen += [at for own in domains.values() for at in own[:each] if not self._boxes[at]]
        return sorted(chosen[:TEACHERS])


def _area(box: Box) -> float:
    return box.width * box.height
