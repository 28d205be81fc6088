"""Representation self-challenging."""

from typing import ClassVar

import torch

from t3a_training.algorithms.base import Algorithm
from t3a_training.batches import Minibatch
from t3a_training.search import Setting, uniform


class RSC(Algorithm):
    """Huang et al., 2020: mutes the features that count most for the true class, in the images that lose most by it."""

    SETTINGS: ClassVar = {
        "feature_share": Setting(1 / 3, uniform(0, 0.5), most=1),
        "batch_share": Setting(1 / 3, uniform(0, 0.5), most=1),
    }

    def loss(self, batch: Minibatch, done: int) -> torch.Tensor:
        features = self.features(batch.images)
        return self.risk(self.network.classifier(features * self.kept(features, batch.labels)), batch.labels)

    @torch.no_grad()
    def kept(self, features: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        """Booleans (n, d): False where a feature is muted."""
        head = self.network.classifier
        slopes = head.weight[labels]  # under a linear head, the true logit's gradient is its row of weights
        minor = slopes < slopes.quantile(1 - self.settings["feature_share"], 1, keepdim=True)
        lost = (head(features).softmax(1) - head(features * minor).softmax(1)).gather(1, labels[:, None])
        return minor | (lost < lost.quantile(1 - self.settings["batch_share"]))
