"""IRM and V-REx: the mean risk, and a penalty on what differs between domains, which grows after a warm-up."""

from typing import ClassVar

import torch
from torch.nn import functional

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, power

WARM_UP = Setting(500, power(10, 0, 4))  # steps in which the penalty's weight is 1


class _Penalised(Algorithm):
    def penalty(self, logits: torch.Tensor, batch: Minibatch) -> torch.Tensor:
        raise NotImplementedError

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        if done == self.settings["anneal_steps"]:  # Adam's moments would not survive the jump in the gradients
            self.optimizers[0].state.clear()
        weight = self.settings["lambda"] if done >= self.settings["anneal_steps"] else 1
        logits = self.logits(batch.images)
        return self.risks(logits, batch).mean() + weight * self.penalty(logits, batch)


class IRM(_Penalised):
    """Invariant Risk Minimization (Arjovsky et al., 2019): no domain should want the logits scaled."""

    SETTINGS: ClassVar = {"lambda": Setting(100.0, power(10, -1, 5)), "anneal_steps": WARM_UP}
    smallest_batch = 2

    def penalty(self, logits: torch.Tensor, batch: Minibatch) -> torch.Tensor:
        # The derivative of an image's cross-entropy by a scale on its logits, at 1, in closed form.
        slopes = ((logits.softmax(1) - functional.one_hot(batch.labels, logits.shape[1])) * logits).sum(1)
        slopes, weights = batch.by_domain(slopes), batch.by_domain(self.class_weights[batch.labels])
        # The product of two halves' means is an unbiased estimate of the mean's square.
        even, odd = ((slopes * weights)[:, half::2].sum(1) / weights[:, half::2].sum(1) for half in (0, 1))
        return (even * odd).mean()


class VREx(_Penalised):
    """Variance Risk Extrapolation (Krueger et al., 2021): the domains' risks should be equal."""

    SETTINGS: ClassVar = {"lambda": Setting(10.0, power(10, -1, 5)), "anneal_steps": WARM_UP}
    fewest_domains = 2

    def penalty(self, logits: torch.Tensor, batch: Minibatch) -> torch.Tensor:
        return self.risks(logits, batch).var(correction=0)
