"""Tent (Wang et al., 2021) in the T3A paper's three forms, and BN-Norm, which is Tent without its gradients."""

from collections.abc import Iterable

import torch
from torch import nn

from t3a.base.errors import InputError
from t3a_training.baselines.descent import Descent
from t3a_training.baselines.method import Method, Source


def use_batch_statistics(featurizer: nn.Module) -> list[nn.BatchNorm2d]:
    norms = [part for part in featurizer.modules() if isinstance(part, nn.BatchNorm2d)]
    if not norms:
        raise InputError("this method adapts batch norm, and the backbone has none; use a ResNet with live batch norm")
    for norm in norms:
        norm.track_running_stats, norm.running_mean, norm.running_var = False, None, None
    return norms


class BNNorm(Method):
    """Batch norm uses each batch's own statistics (Schneider et al., 2020)."""

    title = "BN-Norm"

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        use_batch_statistics(source.featurizer)

    def step(self, batch: torch.Tensor) -> torch.Tensor:
        return self.source.classifier(self.source.featurizer(batch))


class TentFull(Descent):
    """Batch norm uses each batch's own statistics, and its scales and shifts descend the entropy."""

    title = "Tent-Full"

    def tuned(self) -> Iterable[nn.Parameter]:
        return [one for norm in use_batch_statistics(self.source.featurizer) for one in norm.parameters()]


class TentNorm(Descent):
    """Tent for frames that come singly, and for transformers: batch norm keeps its training statistics.

    Only the scales and shifts of batch, layer and group norms descend the entropy.
    """

    title = "Tent-Norm"

    def tuned(self) -> Iterable[nn.Parameter]:
        kinds = nn.BatchNorm2d | nn.LayerNorm | nn.GroupNorm
        own = [one for part in self.source.featurizer.modules() if isinstance(part, kinds) for one in part.parameters()]
        if not own:
            raise InputError("this method adapts norm layers, and the backbone has none; use live batch norm")
        return own


class _Standardised(nn.Module):
    """Batch norm on a batch's own statistics. PyTorch's refuses one row, which here becomes the shift alone."""

    def __init__(self, like: torch.Tensor) -> None:
        super().__init__()
        self.scale, self.shift = nn.Parameter(torch.ones_like(like)), nn.Parameter(torch.zeros_like(like))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        variance, mean = torch.var_mean(features, 0, correction=0)
        return (features - mean) / (variance + 1e-5).sqrt() * self.scale + self.shift


class TentBN(Descent):
    """A new batch norm before the head descends the entropy."""

    title = "Tent-BN"
    head_only = True

    def tuned(self) -> Iterable[nn.Parameter]:
        self.network[0] = norm = _Standardised(self.source.classifier.weight[0])
        return norm.parameters()


class TentC(Descent):
    """The head descends the entropy."""

    title = "Tent-C"
    head_only = True
