"""T3A in PyTorch, in the plain form that `t3a.T3A` is tested against. It shares no code with the runtime."""

import torch
from torch.nn import functional


class ReferenceT3A:
    """Iwasawa and Matsuo, "Test-Time Classifier Adjustment Module for Model-Agnostic Domain Generalization", 2021.

    It behaves as the authors' code does where that differs from the paper's text. Deviations: `max_supports=None`
    really keeps all, and the sort is stable, so of supports with equal entropy the earlier one stays.
    """

    def __init__(self, weight: torch.Tensor, bias: torch.Tensor, max_supports: int | None = 100) -> None:
        self.weight, self.bias, self.max_supports = weight.detach(), bias.detach(), max_supports
        self.supports = self.weight
        self.labels, self.entropies = self._pseudo_label(self.weight)

    @torch.no_grad()
    def step(self, features: torch.Tensor) -> torch.Tensor:
        """Learn from features (n, d), and then return their logits (n, classes)."""
        labels, entropies = self._pseudo_label(features)
        self.supports = torch.cat([self.supports, features])
        self.labels = torch.cat([self.labels, labels])
        self.entropies = torch.cat([self.entropies, entropies])

        order = self.entropies.argsort(stable=True)
        kept = torch.cat([order[self.labels[order] == k][: self.max_supports] for k in range(len(self.weight))])
        self.supports, self.labels, self.entropies = self.supports[kept], self.labels[kept], self.entropies[kept]

        membership = functional.one_hot(self.labels, len(self.weight)).to(features.dtype)
        templates = functional.normalize(membership.T @ functional.normalize(self.supports))
        return features @ templates.T

    def _pseudo_label(self, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        logits = functional.linear(features, self.weight, self.bias)
        return logits.argmax(1), -(logits.softmax(1) * logits.log_softmax(1)).sum(1)
