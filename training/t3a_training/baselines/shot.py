"""SHOT (Liang et al., 2020), run online as in the T3A paper: the featurizer learns, and the head stays."""

from collections.abc import Iterable
from typing import Any, ClassVar

import torch
from torch import nn

from t3a_training.baselines.descent import Descent, entropy, pseudo_label_loss
from t3a_training.baselines.method import Source


class SHOTIM(Descent):
    """Information maximisation: each prediction should be sure, and the batch's predictions diverse."""

    title = "SHOT-IM"

    def tuned(self) -> Iterable[nn.Parameter]:
        return self.source.featurizer.parameters()

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        shares = logits.softmax(1).mean(0)
        return entropy(logits) + shares @ (shares + 1e-5).log()


class SHOT(SHOTIM):
    """With pseudo-labels too, which come from a threshold and not from SHOT's own clustering."""

    title = "SHOT"
    grid: ClassVar = {**Descent.grid, "threshold": (0.9,), "weight": (0.1,)}

    def __init__(self, source: Source, *, threshold: float, weight: float, **descent: Any) -> None:
        super().__init__(source, **descent)
        self.threshold, self.weight = threshold, weight

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        return super().loss(logits) + self.weight * pseudo_label_loss(logits, self.threshold)
