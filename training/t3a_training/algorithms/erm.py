"""Empirical risk minimisation."""

import torch
from torch.nn import functional

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch


class ERM(Algorithm):
    """Cross-entropy over the pooled domains (Vapnik 1998), as DomainBed runs it (Gulrajani and Lopez-Paz 2021).

    Deviations: classes are weighted unless `balance` is 0, and batch norm stays live, as in the T3A paper's Table 3.
    """

    def update(self, minibatches: list[Minibatch]) -> torch.Tensor:
        images, labels = (torch.cat(parts) for parts in zip(*minibatches, strict=True))
        with self.compute.autocast():
            logits = self.network(images)
        loss = functional.cross_entropy(logits.float(), labels, self.class_weights)
        self.compute.descend(loss, self.optimizers[0])
        return loss.detach()
