"""Learning from the model's own confident predictions (Lee, 2013)."""

from typing import Any, ClassVar

import torch

from t3a_training.baselines.descent import Descent, pseudo_label_loss
from t3a_training.baselines.method import Source


class PL(Descent):
    """The whole network learns. Batch norm keeps its training statistics."""

    grid: ClassVar = {**Descent.grid, "threshold": (0.9,)}

    def __init__(self, source: Source, *, threshold: float, **descent: Any) -> None:
        super().__init__(source, **descent)
        self.threshold = threshold

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        return pseudo_label_loss(logits, self.threshold)


class PLC(PL):
    """Only the head learns."""

    title = "PL-C"
    head_only = True
