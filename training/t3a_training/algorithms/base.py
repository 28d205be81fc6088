"""What the training loop asks of an algorithm, and what the algorithms share."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

import torch
from torch import nn
from torch.nn import functional

from t3a.base.errors import InputError
from t3a.base.names import unknown
from t3a_training.backbones import Network
from t3a_training.batches import Minibatch
from t3a_training.compute import Compute
from t3a_training.config import Config
from t3a_training.search import Setting


class Algorithm(nn.Module):
    """Trains `network`. Its parameters, its buffers and the state of its `optimizers` are all that a resume restores.

    The loop scales each optimizer's learning rates by the schedule, and seeds torch before every step. Every algorithm
    follows DomainBed (Gulrajani and Lopez-Paz, 2021), with these deviations: classes are weighted unless `balance` is
    0, and a step's domains pass the featurizer together where the method allows it, so that live batch norm learns
    the statistics that it will meet in evaluation.
    """

    SETTINGS: ClassVar[dict[str, Setting]] = {}
    network_type: ClassVar[type[Network]] = Network
    fewest_domains: ClassVar[int] = 1
    smallest_batch: ClassVar[int] = 1
    batch_size: ClassVar[int | None] = None  # in place of the protocol's, and not searched

    def __init__(self, network: Network, config: Config, class_weights: torch.Tensor, compute: Compute) -> None:
        super().__init__()
        self.network, self.config, self.compute, self.settings = network, config, compute, config.settings
        self.class_weights = class_weights.to(compute.device)
        body = [one for name, one in network.named_parameters() if not name.startswith("classifier.")]
        groups = [
            {"params": body, "lr": config.learning_rate},
            {"params": network.classifier.parameters(), "lr": config.head_learning_rate},
        ]
        self.optimizers: list[torch.optim.Optimizer] = [torch.optim.Adam(groups, weight_decay=config.weight_decay)]

    @classmethod
    def all_settings(cls, given: Mapping[str, float]) -> dict[str, float]:
        for name in given.keys() - cls.SETTINGS.keys():
            raise InputError(f"{cls.__name__}: {unknown('setting', name, cls.SETTINGS)}")
        return {name: one.checked(name, given.get(name, one.default)) for name, one in cls.SETTINGS.items()}

    def update(self, batch: Minibatch, done: int) -> torch.Tensor:
        """Learn from one minibatch, after `done` earlier ones, and return the loss."""
        loss = self.loss(batch, done)
        self.compute.descend(loss, self.optimizers[0])
        return loss.detach()

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        """What `update` descends. An algorithm defines this, or its own `update`."""
        raise NotImplementedError

    def features(self, images: torch.Tensor) -> torch.Tensor:
        """float32 (n, d), after dropout. Only the featurizer runs in mixed precision."""
        with self.compute.autocast():
            features = self.network.featurizer(images)
        return functional.dropout(features.float(), self.config.dropout)

    def logits(self, images: torch.Tensor) -> torch.Tensor:
        return self.network.classifier(self.features(images))

    def risk(self, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(logits, labels, self.class_weights)

    def risks(self, logits: torch.Tensor, batch: Minibatch) -> torch.Tensor:
        """Each domain's own risk (domains,)."""
        return torch.stack(list(map(self.risk, batch.by_domain(logits), batch.by_domain(batch.labels))))


def ring(domains: int) -> Iterator[tuple[int, int]]:
    """Pairs of domains, in which each is first once and second once."""
    order = torch.randperm(domains).tolist()
    return zip(order, order[1:] + order[:1], strict=True)
