"""Adaptive risk minimisation."""

import torch
from torch import nn

from t3a_training.algorithms.base import Algorithm
from t3a_training.backbones import Network
from t3a_training.batches import Minibatch

CONTEXT_WIDTH = 64


class ContextNetwork(Network):
    """Its featurizer reads a fourth channel: the mean over the batch of what a small network makes of each image."""

    batch_dependent = True

    def __init__(self, featurizer: nn.Module, features: int, classes: int) -> None:
        super().__init__(featurizer, features, classes)
        stem = next(part for part in featurizer.modules() if isinstance(part, nn.Conv2d))
        stem.weight, stem.in_channels = nn.Parameter(stem.weight.detach()[:, [0, 1, 2, 0]]), 4
        self.context = nn.Sequential()
        for channels in (3, CONTEXT_WIDTH):
            self.context.extend(
                [nn.Conv2d(channels, CONTEXT_WIDTH, 5, padding=2), nn.BatchNorm2d(CONTEXT_WIDTH), nn.ReLU()]
            )
        self.context.append(nn.Conv2d(CONTEXT_WIDTH, 1, 5, padding=2))

    def with_context(self, images: torch.Tensor, domains: int = 1) -> torch.Tensor:
        """(domains * n, 3, height, width) -> (domains * n, 4, height, width)"""
        means = self.context(images).unflatten(0, (domains, -1)).mean(1)
        return torch.cat([images, means.repeat_interleave(len(images) // domains, 0).to(images.dtype)], 1)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return super().forward(self.with_context(images))


class ARM(Algorithm):
    """ARM-CML (Zhang et al., 2021). Deviation: the context network learns. DomainBed's optimizer leaves it out."""

    network_type = ContextNetwork
    batch_size = 8
    network: ContextNetwork

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        with self.compute.autocast():
            images = self.network.with_context(batch.images, len(batch.domains))
        return self.risk(self.logits(images), batch.labels)
