"""Mixup between domains."""

from typing import ClassVar

import torch

from t3a_training.algorithms.base import Algorithm, ring
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, power


class Mixup(Algorithm):
    """Blends two domains' images, and their labels in the same proportion (Yan et al., 2020; Xu et al., 2020)."""

    SETTINGS: ClassVar = {"alpha": Setting(0.2, power(10, -1, 1), least=0.001)}
    fewest_domains = 2

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        pairs, alpha = list(ring(len(batch.domains))), self.settings["alpha"]
        shares = torch.distributions.Beta(alpha, alpha).sample((len(pairs),)).tolist()
        images, labels = batch.by_domain(batch.images), batch.by_domain(batch.labels)
        blends = [images[other].lerp(images[one], share) for (one, other), share in zip(pairs, shares, strict=True)]
        risks = [
            share * self.risk(logits, labels[one]) + (1 - share) * self.risk(logits, labels[other])
            for (one, other), share, logits in zip(
                pairs, shares, batch.by_domain(self.logits(torch.cat(blends))), strict=True
            )
        ]
        return torch.stack(risks).mean()
