"""Meta-learning for domain generalisation."""

from typing import ClassVar

import torch

from t3a_training.algorithms.base import Algorithm, ring
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, power


class MLDG(Algorithm):
    """A step on one domain should help on another (Li et al., 2018), without second derivatives.

    The trial step is taken on the network itself and undone, so live batch norm keeps learning its statistics.
    """

    SETTINGS: ClassVar = {"beta": Setting(1.0, power(10, -1, 1))}
    fewest_domains = 2
    smallest_batch = 2  # a domain passes batch norm alone

    def update(self, batch: Minibatch, done: int) -> torch.Tensor:
        (optimizer,), scaler, beta = self.optimizers, self.compute.scaler, self.settings["beta"]
        rated = [(one, group["lr"]) for group in optimizer.param_groups for one in group["params"] if one.requires_grad]
        parameters = [one for one, _ in rated]
        start = [one.detach().clone() for one in parameters]
        images, labels, count = batch.by_domain(batch.images), batch.by_domain(batch.labels), len(batch.domains)
        totals, losses = [torch.zeros_like(one) for one in parameters], []

        def gradients(domain: int, weight: float) -> tuple[torch.Tensor, ...]:
            risk = self.risk(self.logits(images[domain]), labels[domain])
            found = torch.autograd.grad(scaler.scale(risk), parameters, materialize_grads=True)
            for total, gradient in zip(totals, found, strict=True):
                total.add_(gradient, alpha=weight / count)
            losses.append(risk.detach() * weight / count)
            return found

        for first, second in ring(count):
            for (one, rate), gradient in zip(rated, gradients(first, 1), strict=True):
                slope = gradient / scaler.get_scale() + self.config.weight_decay * one.detach()
                one.detach().sub_((rate * slope / (slope.abs() + 1e-8)).nan_to_num())  # a new Adam's first step
            gradients(second, beta)
            for one, value in zip(parameters, start, strict=True):
                one.detach().copy_(value)
        for one, total in zip(parameters, totals, strict=True):
            one.grad = total
        self.compute.step(optimizer)
        return torch.stack(losses).sum()
