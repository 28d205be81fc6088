"""DANN and C-DANN: the featurizer learns to fool a discriminator that tells the domains apart."""

from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import nn
from torch.nn import functional

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, choice, power


class DANN(Algorithm):
    """Domain-adversarial training (Ganin et al., 2016). The discriminator and the network take turns, a step each.

    The network's rate and weight decay are the run's own. The gradient penalty is on the discriminator's loss, as in
    today's DomainBed; the T3A authors' fork has an older form, whose sum is a constant.
    """

    SETTINGS: ClassVar = {
        "lambda": Setting(1.0, power(10, -2, 2)),
        "discriminator_rate": Setting(5e-5, power(10, -5, -3.5)),
        "discriminator_decay": Setting(0.0, power(10, -6, -2)),
        "discriminator_steps": Setting(1, power(2, 0, 3), least=1),
        "gradient_penalty": Setting(0.0, power(10, -2, 1)),
        "beta1": Setting(0.5, choice(0, 0.5), most=0.999),
        "width": Setting(256, power(2, 6, 10), least=1, most=16384),
        "depth": Setting(3, choice(3, 4, 5), least=2, most=32),
        "discriminator_dropout": Setting(0.0, choice(0, 0.1, 0.5), most=0.99),
    }
    fewest_domains = 2

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        settings, head = self.settings, self.network.classifier
        widths = [head.in_features, *[int(settings["width"])] * int(settings["depth"] - 1)]
        self.discriminator = nn.Sequential()
        for before, after in pairwise(widths):
            self.discriminator.extend(
                [nn.Linear(before, after), nn.Dropout(settings["discriminator_dropout"]), nn.ReLU()]
            )
        self.discriminator.append(nn.Linear(widths[-1], self.config.domains))
        betas = (float(settings["beta1"]), 0.9)
        for group in self.optimizers[0].param_groups:
            group["betas"] = betas
        rate, decay = settings["discriminator_rate"], settings["discriminator_decay"]
        self.optimizers.append(torch.optim.Adam(self.discriminator.parameters(), rate, betas, weight_decay=decay))

    def update(self, batch: Minibatch, done: int) -> torch.Tensor:
        turn = self.settings["discriminator_steps"] + 1
        networks_turn = (done + 1) % turn == turn - 1
        with torch.set_grad_enabled(networks_turn):
            features = self.features(batch.images)
        confusion = self.discriminator_loss(features.requires_grad_(), batch)
        loss = self.risk(self.network.classifier(features), batch.labels) - self.settings["lambda"] * confusion
        self.compute.descend(*(loss, self.optimizers[0]) if networks_turn else (confusion, self.optimizers[1]))
        return loss.detach()

    def discriminator_loss(self, features: torch.Tensor, batch: Minibatch) -> torch.Tensor:
        seen, weights = self.shown(features, batch.labels)
        logits, domains = self.discriminator(seen), batch.domains.repeat_interleave(len(seen) // len(batch.domains))
        losses = functional.cross_entropy(logits, domains, reduction="none")
        if not self.settings["gradient_penalty"]:
            return weights @ losses
        (slopes,) = torch.autograd.grad(losses.sum(), seen, create_graph=True)
        return weights @ losses + self.settings["gradient_penalty"] * slopes.square().sum(1).mean()

    def shown(self, features: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """What the discriminator sees (n, d), and each image's weight in its loss (n,)."""
        return features, features.new_full((len(features),), 1 / len(features))


class CDANN(DANN):
    """Class-conditional DANN (Li et al., 2018): the discriminator is told the class, and each class weighs the same."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.embedding = nn.Embedding(*self.network.classifier.weight.shape)
        self.optimizers[1].add_param_group({"params": self.embedding.parameters()})

    def shown(self, features: torch.Tensor, labels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        counts = labels.bincount()
        return features + self.embedding(labels), 1 / (counts[labels] * counts.count_nonzero())
