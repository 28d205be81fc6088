"""CORAL and MMD: the mean risk, and a penalty on the distance between each two domains' features."""

from itertools import combinations, starmap
from typing import ClassVar

import torch

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, power

KERNEL_RATES = (0.001, 0.01, 0.1, 1, 10, 100, 1000)


class _Aligned(Algorithm):
    SETTINGS: ClassVar = {"gamma": Setting(1.0, power(10, -1, 1))}
    fewest_domains = 2
    smallest_batch = 2

    def distance(self, one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        """Between two domains' features (n, d)."""
        raise NotImplementedError

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        features = self.features(batch.images)
        distances = torch.stack(list(starmap(self.distance, combinations(batch.by_domain(features), 2))))
        return self.risks(self.network.classifier(features), batch).mean() + self.settings["gamma"] * distances.mean()


class CORAL(_Aligned):
    """Deep CORAL (Sun and Saenko, 2016): the mean squared difference of the means, plus that of the covariances."""

    def distance(self, one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        return (one.mean(0) - other.mean(0)).square().mean() + (one.T.cov() - other.T.cov()).square().mean()


class MMD(_Aligned):
    """Maximum mean discrepancy (Li et al., 2018), under a sum of Gaussian kernels."""

    def distance(self, one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        both = torch.cat([one, other])
        # From differences: the usual expansion into products leaves rounding errors that the narrow kernels magnify.
        squares = (both[:, None] - both).square().sum(2)
        kernel = torch.stack([torch.exp(-rate * squares) for rate in KERNEL_RATES]).sum(0)
        signs = torch.cat([one.new_full((len(one),), 1 / len(one)), one.new_full((len(other),), -1 / len(other))])
        return signs @ kernel @ signs
