"""What the training loop asks of an algorithm."""

from abc import ABC, abstractmethod

import torch
from torch import nn

from t3a_training.backbones import Network
from t3a_training.batches import Minibatch
from t3a_training.compute import Compute
from t3a_training.config import Config


class Algorithm(nn.Module, ABC):
    """Trains `network`. Its parameters, its buffers and the state of its `optimizers` are all that a resume restores.

    The loop scales each optimizer's learning rates by the schedule, and seeds torch before every step.
    """

    def __init__(self, network: Network, config: Config, class_weights: torch.Tensor, compute: Compute) -> None:
        super().__init__()
        self.network, self.config, self.compute = network, config, compute
        self.class_weights = class_weights.to(compute.device)
        groups = [
            {"params": network.featurizer.parameters(), "lr": config.learning_rate},
            {"params": network.classifier.parameters(), "lr": config.head_learning_rate},
        ]
        self.optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(groups)]

    @abstractmethod
    def update(self, minibatches: list[Minibatch]) -> torch.Tensor:
        """Learn from one minibatch of each domain, and return the loss."""
