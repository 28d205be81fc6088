"""SHOT (Liang et al., 2020), run online as in the T3A paper: the featurizer learns, and the head stays."""

from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from torch import nn

from t3a.adjusters.tuning import PAPER_BATCH
from t3a_training.baselines.descent import Descent, entropy, pseudo_label_loss
from t3a_training.baselines.method import Source


class SHOTIM(Descent):
    """Information maximisation: each prediction should be sure, and the batch's predictions diverse."""

    title = "SHOT-IM"

    def tuned(self) -> Iterable[nn.Parameter]:
        return self.source.featurizer.parameters()

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        chances = logits.softmax(1)
        return entropy(logits) + chances.mean(0) @ (self.shares(chances) + 1e-5).log()

    def shares(self, chances: torch.Tensor) -> torch.Tensor:
        """The mix of classes that should be diverse."""
        return chances.mean(0)


class SHOT(SHOTIM):
    """With pseudo-labels too, which come from a threshold and not from SHOT's own clustering."""

    title = "SHOT"
    grid: ClassVar = {**Descent.grid, "threshold": (0.9,), "weight": (0.1,)}

    def __init__(self, source: Source, *, threshold: float, weight: float, **descent: Any) -> None:
        super().__init__(source, **descent)
        self.threshold, self.weight = threshold, weight

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        return super().loss(logits) + self.weight * pseudo_label_loss(logits, self.threshold)


class SHOTWindow(SHOT):
    """SHOT for frames that come singly, where a batch's diversity would cancel its entropy.

    Diversity is that of the latest answers, so a frame gets the gradient that it would have in a batch of them.
    """

    title = "SHOT-Window"

    def __init__(self, source: Source, **setting: Any) -> None:
        super().__init__(source, **setting)
        self.earlier = source.classifier.weight.new_empty(0, source.classifier.out_features)

    def shares(self, chances: torch.Tensor) -> torch.Tensor:
        return self._window(chances.detach()).mean(0)

    def step(self, batch: torch.Tensor) -> torch.Tensor:
        logits = super().step(batch)
        self.earlier = self._window(logits.softmax(1))
        return logits

    def _window(self, chances: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.earlier, chances])[-max(PAPER_BATCH, len(chances)) :]
