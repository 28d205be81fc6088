"""Empirical risk minimisation."""

import torch

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch


class ERM(Algorithm):
    """Cross-entropy over the pooled domains (Vapnik, 1998)."""

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        return self.risk(self.logits(batch.images), batch.labels)
