"""What the baselines that use gradients share: a few steps of Adam on each batch, and the terms of their losses."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import nn
from torch.nn import functional

from t3a_training.baselines.method import Method, Source


class Descent(Method):
    """As the T3A paper's authors ran them, a batch's logits are those of its last step, before that step's update."""

    grid: ClassVar[Mapping[str, Sequence[Any]]] = {"rate": (0.1, 1, 10), "steps": (1, 3)}  # rate: times training's

    def __init__(self, source: Source, *, rate: float, steps: int) -> None:
        super().__init__(source)
        if steps < 1:
            raise ValueError(f"steps is {steps}; expected 1 or more")
        self.steps = steps
        self.network = nn.Sequential(nn.Identity() if self.head_only else source.featurizer, source.classifier)
        tuned = [one.requires_grad_() for one in self.tuned()]
        self.optimizer = torch.optim.Adam(
            tuned, rate * source.learning_rate, weight_decay=source.weight_decay, fused=True
        )

    def tuned(self) -> Iterable[nn.Parameter]:
        """Prepare `network`, and return the parameters that learn."""
        return self.network.parameters()

    def loss(self, logits: torch.Tensor) -> torch.Tensor:
        return entropy(logits)

    def step(self, batch: torch.Tensor) -> torch.Tensor:
        for _ in range(self.steps):
            self.optimizer.zero_grad()
            logits = self.network(batch)
            self.loss(logits).backward()
            self.optimizer.step()
        return logits.detach()


def entropy(logits: torch.Tensor) -> torch.Tensor:
    return -(logits.softmax(1) * logits.log_softmax(1)).sum(1).mean()


def pseudo_label_loss(logits: torch.Tensor, threshold: float) -> torch.Tensor:
    """Cross-entropy to their own labels, of the predictions above `threshold`. Zero if there is none."""
    confidence, labels = logits.softmax(1).max(1)
    sure = confidence > threshold
    return functional.cross_entropy(logits[sure], labels[sure], reduction="sum") / sure.sum().clamp(min=1)
