"""How a network does on the source domains' validation images."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict

from t3a_training.sources import Sources


class Score(BaseModel):
    """One line of metrics.jsonl. Accuracies are fractions, and None or empty without validation images."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    step: int
    loss: float  # in training, since the line before
    accuracy: float | None  # the mean over `domains`, which selects the best weights
    domains: dict[str, float]
    recall: dict[str, float]
    left_out: bool = False  # these are of whole domains left out in turn, and not of the validation images
    penalty: float | None = None  # of a frozen backbone's head


def score(
    sources: Sources, logits: torch.Tensor, *, step: int, loss: float, scored: Sequence[bool] | None = None
) -> Score:
    """`logits` (n, classes) are those of `sources.validation`, or of the samples that `scored` marks."""
    samples = sources.validation if scored is None else list(compress(sources.samples, scored))
    right = (logits.argmax(1).numpy() == sources.labels(samples)).tolist()
    domains = _shares([sample.domain for sample in samples], right)
    return Score(
        step=step,
        loss=loss,
        accuracy=float(np.mean(list(domains.values()))) if domains else None,
        domains=domains,
        recall=_shares([sample.label for sample in samples], right),
    )


def class_weights(sources: Sources, balance: float) -> torch.Tensor:
    """Each class's weight in the loss: 0 gives every image the same say, and 1 every class."""
    return torch.tensor(sources.labels(sources.training)).bincount().float() ** -balance


def _shares(groups: list[str], right: list[bool]) -> dict[str, float]:
    hits = Counter(group for group, hit in zip(groups, right, strict=True) if hit)
    return {group: hits[group] / total for group, total in sorted(Counter(groups).items())}
