"""Style-agnostic networks."""

from typing import Any, ClassVar

import torch
from torch import nn

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, power

EPSILON = 1e-5


def restyled(content: torch.Tensor, mean: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
    """Give each row of features (n, d) another mean and variance (n, 1), which are its style."""
    own_variance, own_mean = torch.var_mean(content, 1, keepdim=True)
    return (content - own_mean) * ((variance + EPSILON) / (own_variance + EPSILON)).sqrt() + mean


class SagNet(Algorithm):
    """Nam et al., 2021, on pooled features, as DomainBed adapts it to any backbone.

    The head learns under random styles. A second head learns to classify by style alone, and the featurizer to leave
    that head guessing. Deviation: the two steps on style share one pass through the featurizer.
    """

    SETTINGS: ClassVar = {"adversarial_weight": Setting(0.1, power(10, -2, 1))}

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        head, config = self.network.classifier, self.config
        self.style_head = nn.Linear(head.in_features, head.out_features)
        self.optimizers.append(
            torch.optim.Adam(self.style_head.parameters(), config.head_learning_rate, weight_decay=config.weight_decay)
        )

    def update(self, batch: Minibatch, done: int) -> torch.Tensor:
        loss = self.risk(self.network.classifier(self.with_random_style(self.features(batch.images))), batch.labels)
        self.compute.descend(loss, self.optimizers[0])
        styles = self.with_random_content(self.features(batch.images))
        self.compute.descend(self.risk(self.style_head(styles.detach()), batch.labels), self.optimizers[1])
        self.compute.descend(self.adversarial_loss(styles), self.optimizers[0])
        return loss.detach()

    def adversarial_loss(self, styles: torch.Tensor) -> torch.Tensor:
        """Least where the style head gives every class the same probability."""
        return -self.settings["adversarial_weight"] * self.style_head(styles).log_softmax(1).mean()

    @staticmethod
    def with_random_style(features: torch.Tensor) -> torch.Tensor:
        share, other = torch.rand(len(features), 1).to(features), torch.randperm(len(features))
        variance, mean = torch.var_mean(features, 1, keepdim=True)
        return restyled(features, mean[other].lerp(mean, share), variance[other].lerp(variance, share))

    @staticmethod
    def with_random_content(features: torch.Tensor) -> torch.Tensor:
        variance, mean = torch.var_mean(features, 1, keepdim=True)
        return restyled(features.detach()[torch.randperm(len(features))], mean, variance)
