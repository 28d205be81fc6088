"""Marginal transfer learning."""

from typing import Any, ClassVar

import torch
from torch import nn

from t3a_training.algorithms.base import Algorithm
from t3a_training.backbones import Network
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, choice


class MarginalNetwork(Network):
    """Its head reads an image's features beside the mean features of its batch, which stands for its domain."""

    batch_dependent = True

    def __init__(self, featurizer: nn.Module, features: int, classes: int) -> None:
        super().__init__(featurizer, 2 * features, classes)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.featurizer(images)
        return self.classifier(torch.cat([features, features.mean(0).expand_as(features)], 1))


class MTL(Algorithm):
    """Blanchard et al., 2021. In training, a domain's mean features are a moving average.

    Deviation: the head gets that mean. DomainBed overwrites it with noise.
    """

    SETTINGS: ClassVar = {"ema": Setting(0.99, choice(0.5, 0.9, 0.99, 1), most=1)}  # the newest batch's share
    network_type = MarginalNetwork
    means: torch.Tensor

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.register_buffer("means", torch.zeros(self.config.domains, self.network.classifier.in_features // 2))

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        features = batch.by_domain(self.features(batch.images))
        means = self.means[batch.domains].lerp(features.mean(1), self.settings["ema"])
        self.means[batch.domains] = means.detach()
        both = torch.cat([features, means[:, None].expand_as(features)], 2)
        return self.risks(self.network.classifier(both.flatten(0, 1)), batch).sum()
