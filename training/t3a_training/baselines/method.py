"""What a sweep asks of a test-time method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import nn


@dataclass(frozen=True)
class Source:
    """The trained model, in evaluation mode and on the job's device, with no parameter that requires a gradient.

    A method may change it. Under `head_only`, that holds for the classifier alone.
    """

    featurizer: nn.Module  # normalised images (n, 3, height, width) -> (n, d)
    classifier: nn.Linear
    learning_rate: float  # that it was trained with
    weight_decay: float


class Method(ABC):
    """One stream's adaptation. A new one is made for each stream, with one value from each list in `grid`."""

    title: ClassVar[str | None] = None  # in the tables; by default, the class's name
    grid: ClassVar[Mapping[str, Sequence[Any]]] = {}  # the keyword arguments of `__init__`, and their values to try
    head_only: ClassVar[bool] = False  # then `step` gets features, which are computed once for all methods

    def __init__(self, source: Source) -> None:
        self.source = source

    @abstractmethod
    def step(self, batch: torch.Tensor) -> torch.Tensor:
        """Learn from a batch of images, or of features (n, d), and return its logits (n, classes)."""
