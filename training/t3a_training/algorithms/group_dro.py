"""Group distributionally robust optimisation."""

from typing import Any, ClassVar

import torch

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, power


class GroupDRO(Algorithm):
    """Domains are weighted by exponentiated ascent on their risks (Sagawa et al., 2020, Algorithm 1).

    Where a step sees only some domains, the weights are normalised over those, and the rest keep their place.
    """

    SETTINGS: ClassVar = {"eta": Setting(0.01, power(10, -3, -1))}
    fewest_domains = 2
    log_weights: torch.Tensor

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.register_buffer("log_weights", torch.zeros(self.config.domains))

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        risks = self.risks(self.logits(batch.images), batch)
        self.log_weights[batch.domains] += self.settings["eta"] * (risks - risks.mean()).detach()
        return self.log_weights[batch.domains].softmax(0) @ risks
