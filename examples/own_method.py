"""A test-time method of your own, for `t3a sweep examples/own_method.toml`: recentring the features."""

from typing import ClassVar

import torch

from t3a_training.baselines import Method, Source


class Recentre(Method):
    """Subtracts a share of the stream's mean feature, so that no class wins by what all its frames have in common."""

    title = "Recentre"
    grid: ClassVar = {"share": [0.25, 0.5, 1.0]}  # source validation chooses one
    head_only = True  # `step` gets features; without this it gets images

    def __init__(self, source: Source, *, share: float) -> None:
        super().__init__(source)
        self.share, self.count = share, 0
        self.total = torch.zeros_like(source.classifier.weight[0])

    def step(self, batch: torch.Tensor) -> torch.Tensor:
        self.count += len(batch)
        self.total += batch.sum(0)
        return self.source.classifier(batch - self.share * self.total / self.count)
